#include "graphsh/requests/idle_waits.h"

/* Work for no request may share a stack with work for requests, now and then. */
enum { BUSY_WAITS_PER_IDLE = 8 };

/* A queue's condition is waited for in a loop or two. One that is waited for from this many places
 * within requests, and as many outside them, is a lock, as Python's GIL is. */
enum { LEAST_LOCK_STACKS = 3 };

typedef struct {
    uint32_t idle, busy;
    bool is_poll;
    InvocationId last; /* one of its waits, if it has votes */
} WaitVotes;

/* The request of a read or write, or of the first in a batch; that of a function around any
 * call; or NO_ID. */
static RequestId request_moved(const Evidence *evidence, CallIndex at)
{
    if (evidence_request_around(evidence, at) != NO_ID)
        return evidence_request_around(evidence, at);
    const CallAction action = evidence->calls->actions[at];
    if (action != ACTION_READ && action != ACTION_WRITE)
        return NO_ID;
    uint32_t count;
    const ExchangeShare *shares =
        exchanges_shares(evidence->exchanges, evidence->calls->all[at].id, &count);
    return evidence->request_of[shares[0].exchange];
}

/* Before the first request and after the last, a thread may serve one that was not recorded. */
static bool is_outside_requests(const Evidence *evidence, ProcessNumber process,
                                const TreeCall *wait)
{
    const uint32_t first = evidence->first_span[process], end = evidence->first_span[process + 1];
    if (first == end)
        return true;
    const uint64_t end_ns = wait->flags & CALL_RETURNED ? wait->end_ns : UINT64_MAX;
    return end_ns > evidence->spans[first].start_ns &&
           wait->start_ns < evidence->spans[end - 1].start_ns &&
           evidence_open_requests(evidence, process, wait->start_ns, end_ns).count == 0;
}

/* Whether a wait is within a function that was called after a request was read, and that goes on
 * to write its reply. A thread that is handed its requests has no read to show that it has one. */
static bool is_within_handler(const Evidence *evidence, InvocationId wait, RequestId next)
{
    const Request *request = &evidence->requests[next];
    if (request->one_way || request->last_write < wait ||
        tree_thread_of(evidence->tree, request->last_write) != tree_thread_of(evidence->tree, wait))
        return false;
    const InvocationId handler = tree_common_caller(evidence->tree, wait, request->last_write);
    return handler != NO_ID && handler > request->first_read;
}

/* `before` and `after` are the requests that its thread moved bytes of last and next, or NO_ID. */
static void vote(const Evidence *evidence, CallIndex at, RequestId before, RequestId after,
                 WaitVotes *votes)
{
    const InvocationId id = evidence->calls->all[at].id;
    votes->is_poll = tree_role_of(evidence->tree, id) == ROLE_POLL;
    votes->last = id;
    const bool holds_one = before != NO_ID && request_is_open_at(&evidence->requests[before], id);
    if ((holds_one && before == after) ||
        (after != NO_ID && !votes->is_poll && is_within_handler(evidence, id, after))) {
        votes->busy++;
        return;
    }
    if (votes->is_poll && votes->idle > 0)
        return;
    const TreeCall wait = tree_call(evidence->tree, id);
    const bool precedes_next = after != NO_ID && evidence->requests[after].read_ns > wait.start_ns;
    if ((precedes_next && (!holds_one || votes->is_poll)) ||
        is_outside_requests(evidence, evidence_process_of(evidence, id), &wait))
        votes->idle++;
}

/* Lock calls show nothing here, unless they may be the first in a function's request. */
static CallIndex skip_locks(const Evidence *evidence, CallIndex at, CallIndex end)
{
    return evidence->around ? at : thread_calls_skip_locks(evidence->calls, at, end);
}

static bool is_wait(const ThreadCalls *calls, CallIndex at)
{
    return calls->actions[at] == ACTION_WAIT || calls->actions[at] == ACTION_HAND_OFF_READ;
}

static void count_votes(const Evidence *evidence, TreeThreadId thread, WaitVotes *votes)
{
    const ThreadCalls *calls = evidence->calls;
    const CallIndex end = calls->first[thread + 1];
    RequestId before = NO_ID;
    for (CallIndex from = calls->first[thread], to; from < end; from = to + 1) {
        RequestId after = NO_ID;
        CallIndex first_wait = end;
        for (to = from; (to = skip_locks(evidence, to, end)) < end &&
                        (after = request_moved(evidence, to)) == NO_ID;
             to++)
            if (is_wait(calls, to))
                first_wait = MIN(first_wait, to);
        for (CallIndex at = first_wait; at < to; at = thread_calls_skip_locks(calls, at + 1, to))
            if (is_wait(calls, at))
                vote(evidence, at, before, after, &votes[calls->all[at].stack]);
        before = after;
    }
}

/* A thread that moves no exchange's bytes polls on behalf of others. A busy server may never be
 * without a request for long enough to show that. */
static void count_polls_of_dispatcher(const Evidence *evidence, TreeThreadId thread,
                                      WaitVotes *votes)
{
    const ThreadCalls *calls = evidence->calls;
    THREAD_FOR_EACH_CALL(at, calls, thread)
    if (calls->actions[at] == ACTION_READ || calls->actions[at] == ACTION_WRITE ||
        evidence_request_around(evidence, at) != NO_ID)
        return;
    THREAD_FOR_EACH_CALL(at, calls, thread)
    {
        WaitVotes *own = &votes[calls->all[at].stack];
        own->idle += calls->actions[at] == ACTION_WAIT && own->is_poll && own->busy == 0;
    }
}

static ObjectId mutex_of(const Evidence *evidence, const WaitVotes *votes)
{
    return votes->idle + votes->busy == 0 ? NO_ID
                                          : objects_mutex_of(evidence->objects, votes->last);
}

static void find_guards(Loops *loops, const Evidence *evidence, const WaitVotes *votes)
{
    g_autofree WaitVotes *stacks = g_new0(WaitVotes, objects_count(evidence->objects));
    for (StackNumber stack = 0; stack < evidence->calls->stacks; stack++) {
        const ObjectId mutex = mutex_of(evidence, &votes[stack]);
        if (mutex == NO_ID)
            continue;
        WaitVotes *counts = &stacks[objects_of(evidence->objects, votes[stack].last)];
        counts->idle += votes[stack].idle > 0;
        counts->busy += votes[stack].busy > 0;
        if (MIN(counts->idle, counts->busy) >= LEAST_LOCK_STACKS)
            bitset_add(loops->guards, mutex);
    }
}

void idle_waits_learn(Loops *loops, const Evidence *evidence)
{
    g_autofree WaitVotes *votes = g_new0(WaitVotes, evidence->calls->stacks);
    for (TreeThreadId thread = 0; thread < evidence->calls->threads; thread++)
        count_votes(evidence, thread, votes);
    for (TreeThreadId thread = 0; thread < evidence->calls->threads; thread++)
        count_polls_of_dispatcher(evidence, thread, votes);
    find_guards(loops, evidence, votes);
    for (StackNumber stack = 0; stack < evidence->calls->stacks; stack++) {
        const ObjectId mutex = mutex_of(evidence, &votes[stack]);
        if (votes[stack].idle + votes[stack].busy == 0)
            bitset_add(loops->unjudged, stack);
        if (votes[stack].idle > 0 && (mutex == NO_ID || !bitset_has(loops->guards, mutex)) &&
            (votes[stack].is_poll || votes[stack].idle >= votes[stack].busy / BUSY_WAITS_PER_IDLE))
            loops->traits[stack] |= STACK_IDLE;
    }
}
