/* The parts of causes_new(). Each finder is shown the recorded calls in order of id, and
 * the instant lock calls among them by a function of their own. */
#pragma once

#include "graphsh/causes/cause.h"
#include "graphsh/model/instant_locks.h"
#include "graphsh/objects/objects.h"

/* A later finding about an effect replaces an earlier one. With CAUSE_NONE, only its doubt does. */
typedef struct {
    InvocationId effect, cause;
    uint8_t kind, doubt;
} Finding;

static inline void findings_add(GArray *findings, InvocationId effect, InvocationId cause,
                                CauseKind kind, Doubt doubt)
{
    g_array_append_vals(findings, &(Finding){effect, cause, (uint8_t)kind, (uint8_t)doubt}, 1);
}

/* The beginnings and ends of threads and processes. */
typedef struct Lifetimes Lifetimes;
Lifetimes *lifetimes_new(const CallTree *tree, GArray *findings);
void lifetimes_see(Lifetimes *lifetimes, InvocationId id, const TreeCall *call);
void lifetimes_see_instant(Lifetimes *lifetimes, InvocationId id);
void lifetimes_finish(Lifetimes *lifetimes); /* and frees it */

/* What ended each wait for a lock, condition, semaphore or futex. */
typedef struct Wakeups Wakeups;
Wakeups *wakeups_new(const CallTree *tree, const Objects *objects, GArray *findings);
void wakeups_see(Wakeups *wakeups, InvocationId id, const TreeCall *call);
/* The call began no later than `latest_ns`. */
void wakeups_see_instant(Wakeups *wakeups, InvocationId id, uint64_t latest_ns);
void wakeups_finish(Wakeups *wakeups); /* and frees it */
