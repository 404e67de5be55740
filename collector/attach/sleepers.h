/* The calls that were found blocked on arrival. The shim will not see them return, so their threads
 * are looked at from outside, to tell a call that is still blocked from one that has been left. */
#pragma once

#include "collector/capture/recording.h"

typedef struct {
    pid_t pid, tid;
    uint64_t sp, pc;
    ThreadId thread;
    TraceEvent entry;
} Sleeper;

typedef struct Sleepers Sleepers;

/* It looks from time to time, in the main loop. */
Sleepers *sleepers_new(Recording *recording);
void sleepers_add(Sleepers *sleepers, const Sleeper *sleeper);

/* Takes a last look. */
void sleepers_free(Sleepers *sleepers);
