/* The plan of an attempt to make a predicted cycle happen. */
#pragma once

#include "graphsh/locks/deadlock_list.h"
#include "graphsh/steering/plan_file.h"

/* `cycle` is a DEADLOCK_ORDER in the file's trace. */
bool cycle_plan_fill(PlanFile *file, const CallTree *tree, const Deadlock *cycle, GError **error);
