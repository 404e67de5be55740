/* The parts of causes_new(). Each finder is shown the recorded calls in order of id. */
#pragma once

#include "graphsh/causes/causes.h"

void causes_set(Causes *causes, InvocationId effect, InvocationId cause, CauseKind kind,
                Doubt doubt);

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
