/* Gives each thread a ring. */
#pragma once

#include "preload/shim.h"

#pragma GCC visibility push(hidden)

/* Makes sure that self.ring is this thread's, in this process. False if it can have none, and in a
 * vfork child. */
bool thread_join(void);

/* The same for a call that is to be recorded, which it counts as lost if there is no ring. */
bool thread_join_for_call(void);

INLINE bool thread_is_ready(void)
{
    return ~self.ready == RELAXED(process.token);
}

/* Whether this is a vfork child, running on its suspended parent's memory. */
bool thread_is_borrowed(void);

/* Between these a vfork child may run on this thread's state. */
void thread_lend(void);
void thread_reclaim(void);

/* Tells the collector the thread's name and CPU time. */
void thread_report(bool finished);

/* Takes every thread's ring away. None may be writing to it. */
void thread_reset_all(void);

#pragma GCC visibility pop
