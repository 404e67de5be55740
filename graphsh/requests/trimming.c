#include "graphsh/requests/trimming.h"

#include "common/order.h"

/* How far before its first call a critical section's lock is looked for. */
enum { LOCK_REACH = 32 };

/* A thread that hands something on just before it reads, as when it moves a timer, ends a segment
 * with that. Unless that segment shows other work, the read's critical section may begin in it. */
static CallIndex find_earliest_lock(const Segments *segments, const Segment *segment)
{
    const ThreadCalls *calls = segments->calls;
    if (segment->begin == calls->first[tree_thread_of(calls->tree, calls->all[segment->begin].id)])
        return segment->begin;
    const Segment *before = segment - 1;
    const bool is_other_work = !segment_shows_nothing(before) || before->around != NO_ID ||
                               before->is_unrelated || before->is_job;
    return is_other_work ? segment->begin : before->begin;
}

/* A lock that is taken before the first read and given up after it is the request's. */
static CallIndex with_early_locks(const Segments *segments, const Segment *segment, CallIndex begin)
{
    const ThreadCalls *calls = segments->calls;
    const CallIndex earliest = find_earliest_lock(segments, segment);
    int held = 0;
    for (CallIndex at = begin;
         at-- > earliest && segment->head - at < LOCK_REACH && calls->actions[at] != ACTION_WAIT;) {
        held += (calls->actions[at] == ACTION_LOCK) - (calls->actions[at] == ACTION_UNLOCK);
        if (held > 0) {
            begin = at;
            held = 0;
        }
    }
    return begin;
}

static bool is_sleep(const ThreadCalls *calls, CallIndex at)
{
    return tree_role_of(calls->tree, calls->all[at].id) == ROLE_SLEEP;
}

static CallIndex find_begin(const ThreadCalls *calls, const Segment *segment, uint64_t from_ns)
{
    const CallIndex latest =
        segment->anchor != NO_ID && calls->actions[segment->head] != ACTION_CONNECT ? segment->head
                                                                                    : segment->end;
    if (segment->begin == latest || thread_calls_get(calls, segment->begin).end_ns >= from_ns)
        return segment->begin;
    CallIndex begin =
        BISECT(at, segment->begin, latest, thread_calls_get(calls, at).end_ns < from_ns);
    /* A thread that had begun before the request may have been sleeping until it found work. */
    while (begin + 1 < latest && is_sleep(calls, begin))
        begin++;
    return begin;
}

static bool may_block(CallAction action)
{
    return action == ACTION_WAIT || action == ACTION_HAND_OFF_READ || action == ACTION_ACCEPT ||
           action == ACTION_EMPTY_READ;
}

static CallIndex end_after(const ThreadCalls *calls, const Segment *segment, InvocationId last)
{
    return BISECT(at, segment->begin, segment->end, calls->all[at].id <= last);
}

static CallIndex find_end(const Evidence *evidence, const Segment *segment, const Request *request,
                          InvocationId last_given)
{
    const ThreadCalls *calls = evidence->calls;
    const Exchange *exchange =
        segment->anchor == NO_ID ? NULL : exchanges_get(evidence->exchanges, segment->exchange);
    /* A delivery is a publication's work even if the publisher has had its reply. */
    if (exchange && exchange->one_way && !exchange->is_incoming && exchange->content != 0)
        return end_after(calls, segment, segment->anchor);

    CallIndex end = request->one_way ? segment->end : end_after(calls, segment, request->last_id);
    /* A thread that a pipe or eventfd woke may go on to other requests with no further sign. */
    if (last_given != NO_ID && !exchange && segment->watched == NO_ID && segment->sole == NO_ID &&
        calls->actions[segment->head] == ACTION_HAND_OFF_READ) {
        CallIndex given = end_after(calls, segment, last_given);
        while (given < end && calls->actions[given] == ACTION_UNLOCK)
            given++;
        end = MIN(end, given);
    }
    if (end > segment->begin && (may_block(calls->actions[end - 1]) || is_sleep(calls, end - 1))) {
        const TreeCall wait = thread_calls_get(calls, end - 1);
        end -= !(wait.flags & CALL_RETURNED) || wait.end_ns > request->end_ns;
    }
    return end;
}

CallRange trimming_find(const Evidence *evidence, const Segments *segments, const Segment *segment,
                        const Request *request, WorkBounds bounds)
{
    if (segment->around != NO_ID)
        return (CallRange){segment->begin, segment->end};
    CallIndex begin = find_begin(evidence->calls, segment, bounds.from_ns);
    if (evidence->calls->all[segment->head].id == request->first_read)
        begin = with_early_locks(segments, segment, begin);
    return (CallRange){begin, find_end(evidence, segment, request, bounds.last_given)};
}
