/* Where a request's latency went: the chain of work and waits that its reply had to wait for. */
#pragma once

#include "graphsh/completeness/stalls.h"
#include "graphsh/requests/requests.h"

typedef enum {
    CRITICAL_RUNNING,
    CRITICAL_LOCK,    /* waiting for a lock */
    CRITICAL_QUEUED,  /* not yet read, handed on and not yet taken up, or put aside */
    CRITICAL_TRANSIT, /* sent to another process and not yet read */
    CRITICAL_WAITING, /* for something that the trace does not show */
    CRITICAL_STATES
} CriticalState;

typedef struct {
    CriticalState kind;
    uint64_t start_ns, end_ns;
    InvocationId call;   /* in or before which the time passed; for running, the last such */
    InvocationId cause;  /* the hand-off or message that was on its way, or NO_ID */
    uint64_t stalled_ns; /* in which the recorder held up its thread, or the holder of its lock */
} CriticalStep;

/* Of CriticalStep, in order, with no gap from the request's start to its end. */
GArray *critical_path(Context *context, RequestId id);

/* The recorder's part in a request's latency. It is quick if no thread was stalled meanwhile. */
uint64_t critical_stalled_ns(Context *context, RequestId id);

/* The unlock that let a lock through, or NO_ID. */
InvocationId critical_holder(Context *context, const CriticalStep *segment);

const char *critical_state_name(CriticalState kind);
