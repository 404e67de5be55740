/* The calls that were found blocked at attach. The shim will not see them return, so their threads
 * are looked at from outside, to tell a call that is still blocked from one that has been left. */
#pragma once

#include "collector/capture/recording.h"

typedef struct {
    pid_t pid, tid;
    uint64_t sp, pc, thread_pointer;
    ThreadId thread;
    TraceEvent entry;
    int64_t running_since_us; /* 0 unless its thread was running at the last look */
    uint64_t cpu_ns_then;
} BlockedCall;

typedef struct BlockedCalls BlockedCalls;

/* The main loop then polls the threads. */
BlockedCalls *blocked_new(Recording *recording);
void blocked_add(BlockedCalls *blocked, const BlockedCall *call);

/* Polls once more. */
void blocked_free(BlockedCalls *blocked);
