/* The calls in which a thread waits for something to happen. */
#pragma once

#include "graphsh/model/tree.h"

/* A trace does not say whether a poll or a read slept. A poll's timeout is in milliseconds, so a
 * call that is quicker than one is taken to have only looked. */
enum { SHORTEST_WAIT_NS = 1000000 };

/* Whether a call is made to wait until there is something to do. */
static inline bool role_is_wait(Role role)
{
    return role == ROLE_COND_WAIT || role == ROLE_SEM_WAIT || role == ROLE_FUTEX_WAIT ||
           role == ROLE_BARRIER || role == ROLE_THREAD_JOIN || role == ROLE_WAIT_CHILD ||
           role == ROLE_POLL;
}

/* Whether a call is a wait that nothing but the clock ended. */
bool wait_timed_out(const CallTree *tree, InvocationId id);
