/* Each thread's recorded calls in order, with as much of each as finding requests needs. */
#pragma once

#include "graphsh/requests/exchanges.h"

typedef uint32_t CallIndex;   /* into ThreadCalls.all */
typedef uint32_t StackNumber; /* of a whole stack; no two traces share one */

typedef enum {
    ACTION_OTHER,
    ACTION_LOCK, /* one that succeeded */
    ACTION_UNLOCK,
    ACTION_WAIT,
    ACTION_SIGNAL,        /* a signal, broadcast, post or futex wake */
    ACTION_START,         /* of a thread or process */
    ACTION_PIPE_WRITE,    /* it moved bytes, as did the next two */
    ACTION_EVENTFD_WRITE, /* several may be taken by one read */
    ACTION_HAND_OFF_READ, /* of a pipe or eventfd */
    ACTION_READ,          /* of bytes of an exchange */
    ACTION_WRITE,         /* likewise */
    ACTION_CONNECT,
    ACTION_ACCEPT,
    ACTION_EMPTY_READ,  /* on a connection: a peek, its end, a control message, or nothing yet */
    ACTION_EMPTY_WRITE, /* a control message, or no room yet */
    ACTION_WATCHED,     /* the entry to a function that the user chose */
} CallAction;

typedef struct {
    InvocationId id;
    StackNumber stack;
} ThreadCall;

typedef struct {
    const CallTree *tree;
    ThreadCall *all;
    uint8_t *actions; /* CallAction, by CallIndex */
    CallIndex *first; /* by thread, and then the count of all */
    uint32_t threads, stacks;
    /* The watched calls that are left out of `all`, as they are too many to be evidence. Each
     * thread's are in order, and begin at its entry in `first_passed`. */
    ThreadCall *passed;
    CallIndex *first_passed;
} ThreadCalls;

extern const Analysis thread_calls_analysis;
const ThreadCalls *context_thread_calls(Context *context);

/* Of a recorded call. Takes logarithmic time. */
CallIndex thread_calls_find(const ThreadCalls *calls, InvocationId id);

/* The same, but at less cost near `*recent`, which may be anything and is set to the result. */
CallIndex thread_calls_find_near(const ThreadCalls *calls, InvocationId id, CallIndex *recent);

static inline bool thread_calls_is_lock_call(const ThreadCalls *calls, CallIndex at)
{
    return calls->actions[at] == ACTION_LOCK || calls->actions[at] == ACTION_UNLOCK;
}

/* The first call from `at` on that is none of those, or else `end`. */
static inline CallIndex thread_calls_skip_locks(const ThreadCalls *calls, CallIndex at,
                                                CallIndex end)
{
    while (at < end && thread_calls_is_lock_call(calls, at))
        at++;
    return at;
}

/* A watched function stands here for its entry alone, so that a thread's calls end in order. */
static inline TreeCall thread_calls_get(const ThreadCalls *calls, CallIndex at)
{
    TreeCall call = tree_call(calls->tree, calls->all[at].id);
    if (call.role == ROLE_FUNCTION)
        call.end_ns = call.start_ns;
    return call;
}

#define THREAD_FOR_EACH_CALL(at, calls, thread) \
    for (CallIndex at = (calls)->first[thread]; (at) < (calls)->first[(thread) + 1]; (at)++)
