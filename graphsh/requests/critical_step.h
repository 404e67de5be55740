/* One step of a request's critical path. */
#pragma once

#include "graphsh/model/durations.h"

typedef enum {
    CRITICAL_RUNNING,   /* on a processor, unless the step is_unmeasured */
    CRITICAL_LOCK,      /* waiting for a lock, or for a semaphore that another thread had taken */
    CRITICAL_QUEUED,    /* ready, while the thread that it needed did other work */
    CRITICAL_TRANSIT,   /* sent to another process and not yet read */
    CRITICAL_WAITING,   /* for a timer, a wake-up, or something that the trace does not show */
    CRITICAL_SLEEP,     /* in nanosleep or a relative */
    CRITICAL_DISK,      /* in fsync or a relative */
    CRITICAL_PREEMPTED, /* ready to run, and without a processor */
    CRITICAL_STATES
} CriticalState;

#define UNEXPLAINED_WORDS "or in work that is not shown"

enum { MAX_RUNNING_FUNCTIONS = 3 };

typedef struct {
    TreeFunctionId function;
    uint64_t self_ns; /* within the step, without the watched functions that it called */
    DurationBounds bounds;
} RunningFunction;

typedef struct {
    uint32_t count;
    bool are_sampled; /* else they are watched */
    RunningFunction longest[MAX_RUNNING_FUNCTIONS];
} RunningFunctions;

typedef struct {
    CriticalState kind;
    uint64_t start_ns, end_ns;
    InvocationId call;  /* in or before which the time passed; for running, the last such */
    InvocationId cause; /* the hand-off or message that was on its way, or NO_ID */
    /* If `call` is not the request's own, the request's call that it held up: a wait that its
     * thread went on to end, or a later call of the same thread. Else NO_ID. */
    InvocationId waiter;
    InvocationId reply;  /* the read of the reply that it waits for, or NO_ID */
    uint64_t stalled_ns; /* in which the recorder held up its thread, or the holder of its lock */
    RunningFunctions running; /* only a running step has any */
    /* The function that ran, if samples or probes tell; else the nearest named caller of `call`.
     * NO_ID if there is none. */
    TreeFunctionId function;
    bool function_ran;
    /* A wait that no recorded call shows: the thread was off the processor on its way to `call`. */
    bool is_outside_calls;
    bool may_be_preempted; /* for part of such a wait */
    bool was_woken;        /* preempted within `call`, whose wait was over */
    bool is_unexplained;   /* waiting, or else in work that is not known to be the request's */
    bool is_upkeep;        /* queued unread, while its thread worked for no request */
    bool is_unmeasured;    /* running, as far as the trace tells: it may have been blocked */
} CriticalStep;

static inline uint64_t critical_step_ns(const CriticalStep *step)
{
    return step->end_ns - step->start_ns;
}
