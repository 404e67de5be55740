/* The parts of deadlocks_find(). */
#pragma once

#include "graphsh/locks/deadlocks.h"

/* Adds one with no steps. The pointer is good until the next is added. */
Deadlock *deadlocks_add(Deadlocks *deadlocks, DeadlockKind kind);

void deadlocks_add_actual(Deadlocks *deadlocks, Context *context);
/* Leaves out the cycles that are listed already, as having happened. */
void deadlocks_add_orders(Deadlocks *deadlocks, Context *context);
