/* A request's critical path, cut at the recorded calls and summed by the place in the code, so that
 * a page and a sentence can say where the time went. */
#pragma once

#include "graphsh/requests/critical.h"

/* What takes this much of a latency is long. */
enum { LONG_SHARE_PERCENT = 5 };

/* Time of one state, in a call or on the way to it. */
typedef struct {
    CriticalStep step;       /* of the longest stretch, with its call and function */
    InvocationId first_call; /* where a page draws it */
    bool is_before_call;
    bool has_run_function; /* samples or probes tell that the step's function ran */
    uint64_t start_ns;     /* of the first stretch */
    uint64_t total_ns, stalled_ns;
    uint32_t calls;
} TimeShare;

typedef struct {
    Context *context;
    const Request *request;
    Journey journey;
    uint64_t latency_ns;
    GArray *path;   /* CriticalStep */
    GArray *places; /* TimeShare, one for each state and stack, or function that ran; the longest
                       first */
    /* TimeShare: each long one of a single call, and for each place the sum of its other calls,
     * if that is long. The longest comes first. */
    GArray *long_shares;
} TimeShares;

/* Takes time in proportion to the request. */
TimeShares *time_shares_find(Context *context, RequestId id);
void time_shares_free(TimeShares *shares);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TimeShares, time_shares_free)

static inline bool time_shares_is_long(const TimeShares *shares, uint64_t time_ns)
{
    return time_ns > 0 && 100 * time_ns >= LONG_SHARE_PERCENT * shares->latency_ns;
}

static inline double time_shares_percent(const TimeShares *shares, uint64_t time_ns)
{
    return 100.0 * (double)time_ns / (double)MAX(shares->latency_ns, 1);
}

/* Whether the time is another thread's, which the request's own was waiting for. */
bool time_shares_is_elsewhere(const TimeShares *shares, const TimeShare *share);

/* Whether a recorded call was made for other requests alone. */
bool time_shares_is_anothers(const TimeShares *shares, InvocationId id);

/* Whether a recorded call lies on the critical path. */
bool time_shares_has_call(const TimeShares *shares, InvocationId id);

/* The nearest function with a name that two calls of a thread both lie beneath, or NO_ID. The time
 * between the calls passed there. */
TreeFunctionId time_shares_common_caller(const CallTree *tree, InvocationId one,
                                         InvocationId other);

/* The nearest caller that has a name and is more than the start of the thread, or NO_ID. */
TreeFunctionId time_shares_named_caller(const CallTree *tree, InvocationId id);
