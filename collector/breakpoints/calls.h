/* Records the boundaries of a process that has no shim, from its registers at entry and return. */
#pragma once

#include "collector/breakpoints/stack.h"

/* Whether a call with these arguments belongs to a group that is being recorded. */
bool calls_are_watched(const WatchedThread *thread, const BoundaryRow *row,
                       const Registers *registers);

/* Whether a call is no boundary, but is to be entered for what it does to shared memory. */
bool calls_change_mappings(const WatchedThread *thread, const BoundaryRow *row,
                           const Registers *registers);

void calls_enter(WatchedThread *thread, const BoundaryRow *row, const Registers *registers,
                 const Callers *callers);

/* The thread has reached calls_awaited(). */
void calls_return(WatchedThread *thread, const Registers *registers);

/* Where its innermost open call will return, or 0. */
uint64_t calls_awaited(const WatchedThread *thread);
