/* The parts of deadlocks_find(). */
#pragma once

#include "graphsh/locks/deadlock_list.h"

void deadlocks_add_actual(Deadlocks *deadlocks, Context *context);
/* Leaves out the cycles that are listed already, as having happened. */
void deadlocks_add_orders(Deadlocks *deadlocks, Context *context);
