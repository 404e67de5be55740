/* A plan's images and threads, and what began each. */
#pragma once

#include "graphsh/steering/plan_file.h"

/* The library cannot stand in for vfork, so what its child executes is known by name alone. */
bool lineage_is_vfork(const Trace *trace, CallId id);

/* Returns an id table from the CallId of a create or a fork, and 0, to the thread that it began. */
GHashTable *lineage_fill(PlanFile *file, const CallTree *tree);
