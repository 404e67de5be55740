/* The plan of a replay: each thread's steps, and each step's turn at its object. */
#pragma once

#include "graphsh/model/bitset.h"
#include "graphsh/model/context.h"
#include "graphsh/steering/plan_file.h"

/* `locks` has the ObjectIds to hold to their order, or is NULL for all. The tree must be of the
 * file's trace alone. Fails if that trace cannot be replayed. */
bool schedule_fill(PlanFile *file, Context *context, const Bitset *locks, GError **error);
