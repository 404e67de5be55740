/* The parts of causes_new(). Each finder is shown the recorded calls in order of id. */
#pragma once

#include "graphsh/causes/cause.h"
#include "graphsh/objects/objects.h"

typedef struct Causes {
    const CallTree *tree;
    /* By invocation. */
    InvocationId *causes;
    uint8_t *kinds, *doubts;
} Causes;

static inline void causes_set(Causes *causes, InvocationId effect, InvocationId cause,
                              CauseKind kind, Doubt doubt)
{
    causes->causes[effect] = cause;
    causes->kinds[effect] = (uint8_t)kind;
    causes->doubts[effect] = (uint8_t)doubt;
}

/* The beginnings and ends of threads and processes. */
typedef struct Lifetimes Lifetimes;
Lifetimes *lifetimes_new(const CallTree *tree, Causes *causes);
void lifetimes_see(Lifetimes *lifetimes, InvocationId id, const TreeCall *call);
void lifetimes_finish(Lifetimes *lifetimes); /* and frees it */

/* What ended each wait for a lock, condition, semaphore or futex. */
typedef struct Wakeups Wakeups;
Wakeups *wakeups_new(const CallTree *tree, const Objects *objects, Causes *causes);
void wakeups_see(Wakeups *wakeups, InvocationId id, const TreeCall *call);
void wakeups_finish(Wakeups *wakeups); /* and frees it */
