/* Deadlocks that happened, and orders of locking that could cause one. doc/reference/locks.md has
 * the rules. Finding them takes time linear in the trace. */
#pragma once

#include "graphsh/locks/deadlock_list.h"

Deadlocks *deadlocks_find(Context *context);
