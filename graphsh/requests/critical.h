/* Where a request's latency went: the chain of work and waits that its reply had to wait for. */
#pragma once

#include "graphsh/completeness/stalls.h"
#include "graphsh/requests/requests.h"

typedef enum {
    CRITICAL_RUNNING,   /* on a processor, unless the step is_unmeasured */
    CRITICAL_LOCK,      /* waiting for a lock */
    CRITICAL_QUEUED,    /* not yet read, handed on and not yet taken up, or put aside */
    CRITICAL_TRANSIT,   /* sent to another process and not yet read */
    CRITICAL_WAITING,   /* for something that the trace does not show */
    CRITICAL_SLEEP,     /* in nanosleep or a relative */
    CRITICAL_DISK,      /* in fsync or a relative */
    CRITICAL_PREEMPTED, /* ready to run, and without a processor */
    CRITICAL_STATES
} CriticalState;

typedef struct {
    CriticalState kind;
    uint64_t start_ns, end_ns;
    InvocationId call;   /* in or before which the time passed; for running, the last such */
    InvocationId cause;  /* the hand-off or message that was on its way, or NO_ID */
    uint64_t stalled_ns; /* in which the recorder held up its thread, or the holder of its lock */
    /* The function that ran, if samples or probes tell; else the nearest named caller of `call`.
     * NO_ID if there is none. */
    TreeFunctionId function;
    /* A wait that no recorded call shows: the thread was off the processor on its way to `call`. */
    bool is_outside_calls;
    bool may_be_preempted; /* for part of such a wait */
    bool is_unmeasured;    /* running, as far as the trace tells: it may have been blocked */
} CriticalStep;

/* Of CriticalStep, in order, with no gap from the request's start to its end. */
GArray *critical_path(Context *context, RequestId id);

/* The recorder's part in a request's latency. It is quick if no thread was stalled meanwhile. */
uint64_t critical_stalled_ns(Context *context, RequestId id);

/* The unlock that let a lock through, or NO_ID. */
InvocationId critical_holder(Context *context, const CriticalStep *segment);

/* The program of the step's thread. */
const char *critical_program(Context *context, const CriticalStep *step);

/* The address of the untraced server whose reply a step waits for, or NULL. */
const char *critical_backend(Context *context, const CriticalStep *step);

const char *critical_state_name(CriticalState kind);
