/* The threads that hold one lock of a predicted cycle and are about to take the next. */
#pragma once

#include "steer/session.h"

/* Before the first lock of one of these edges: holds the thread, once in a run, until each edge has
 * one. Otherwise the first to come could keep the others from a lock that they pass on their way.
 */
void contenders_await_start(EdgeSet edges);

/* Before the second lock. With `may_hold`, it holds the thread until the locks' addresses close a
 * cycle, or for a bounded time. Returns its entry, or NULL if it has none. */
Contender *contenders_enter(EdgeSet edges, LockUse held, LockUse wanted, bool may_hold);

/* Its lock call has returned. Takes NULL too. */
void contenders_leave(Contender *contender);
