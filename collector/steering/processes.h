/* The processes of a program that heddle has started under a plan. */
#pragma once

#include "collector/steering/shared_plan.h"

/* As pid_t: the descendants of `child`, if that is not 0, and those of its daemons that have passed
 * to heddle, with theirs. Children that heddle had before it was executed are not among them. */
GArray *steered_processes(const SharedPlan *shared, pid_t child);
