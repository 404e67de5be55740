/* Names each start routine that has only an address after the threads that it runs. */
#pragma once

#include "graphsh/model/stacks.h"

typedef struct RoutineNames RoutineNames;

RoutineNames *routine_names_new(Stacks *stacks);
void routine_names_free(RoutineNames *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RoutineNames, routine_names_free)

/* Call it for each thread of a trace, with one of its stacks. */
void routine_names_add(RoutineNames *names, const Trace *trace, ThreadId thread, FrameId stack);

/* A routine is renamed if all its threads' names begin alike, and no other routine's do. */
void routine_names_give(RoutineNames *names);
