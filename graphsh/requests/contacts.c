#include "graphsh/requests/contacts.h"

#include "common/order.h"
#include "graphsh/causes/waits.h"

/* So many of each side's last calls are looked at. */
enum { GIVER_REACH = 32, TAKER_REACH = 128 };

/* What a call gives or takes through: a mutex, or the reading end of a pipe. */
typedef struct {
    ObjectId mutex;
    EndId end;
} Medium;

static Medium medium_of(const Evidence *evidence, CallIndex at, bool gives)
{
    const InvocationId id = evidence->calls->all[at].id;
    const CallAction action = evidence->calls->actions[at];
    if (action == ACTION_WAIT || action == (gives ? ACTION_UNLOCK : ACTION_LOCK))
        return (Medium){objects_lock_of(evidence->objects, id), NO_ID};
    if (gives ? action != ACTION_PIPE_WRITE && action != ACTION_EVENTFD_WRITE
              : action != ACTION_HAND_OFF_READ)
        return (Medium){NO_ID, NO_ID};
    const EndId end = channels_end_of(evidence->channels, id);
    return (Medium){NO_ID, gives ? channels_end(evidence->channels, end)->peer : end};
}

/* The taker's last call through a medium, if that came after `since_ns`; else NO_ID. */
static CallIndex find_take(const Evidence *evidence, const Segment *taker, Medium medium,
                           uint64_t since_ns)
{
    const ThreadCalls *calls = evidence->calls;
    const CallIndex first = calls->first[tree_thread_of(calls->tree, calls->all[taker->head].id)];
    for (CallIndex at = taker->head + 1; at-- > first && taker->head - at < TAKER_REACH;) {
        const Medium other = medium_of(evidence, at, false);
        if (other.mutex == medium.mutex && other.end == medium.end)
            return thread_calls_get(calls, at).end_ns >= since_ns ? at : NO_ID;
    }
    return NO_ID;
}

static Link link_from(const Evidence *evidence, CallIndex give, const Segment *taker)
{
    const ThreadCalls *calls = evidence->calls;
    const Medium medium = medium_of(evidence, give, true);
    const CallIndex take =
        medium.mutex == NO_ID && medium.end == NO_ID
            ? NO_ID
            : find_take(evidence, taker, medium, thread_calls_get(calls, give).start_ns);
    if (take == NO_ID)
        return (Link){NO_ID, NO_ID, LINK_INFERRED};
    if (take < taker->begin)
        return contacts_suppose(evidence, calls->all[give].id, taker);
    return (Link){calls->all[take].id, calls->all[give].id, LINK_INFERRED};
}

/* The reader of a batch still has the rest of it while it serves the first request, and so may
 * give it up after its segment has ended. */
static Link link_from_batch(const Evidence *evidence, const Segment *reader, const Segment *taker)
{
    const ThreadCalls *calls = evidence->calls;
    const CallIndex end = MIN(calls->first[tree_thread_of(calls->tree, reader->anchor) + 1],
                              reader->end + GIVER_REACH);
    Link link = {NO_ID, NO_ID, LINK_INFERRED};
    for (CallIndex at = reader->end;
         link.cause == NO_ID && at < end && calls->actions[at] != ACTION_WAIT; at++)
        link = link_from(evidence, at, taker);
    return link.cause == NO_ID ? link : contacts_suppose(evidence, reader->anchor, taker);
}

Link contacts_find(const Evidence *evidence, const Segment *giver, const Segment *taker)
{
    Link link = {NO_ID, NO_ID, LINK_INFERRED};
    if (giver->last_add != NO_ID)
        link = link_from(evidence, thread_calls_find(evidence->calls, giver->last_add), taker);
    const ThreadCalls *calls = evidence->calls;
    const uint64_t taken_ns = thread_calls_get(calls, taker->head).end_ns;
    const CallIndex end =
        BISECT(at, giver->head + 1, giver->end, thread_calls_get(calls, at).start_ns <= taken_ns);
    for (CallIndex at = end; link.cause == NO_ID && --at > giver->head && end - at <= GIVER_REACH;)
        if (giver->queue == NO_ID || medium_of(evidence, at, true).mutex != giver->queue)
            link = link_from(evidence, at, taker);
    if (link.cause == NO_ID && giver->sharers > 1 && calls->actions[giver->head] == ACTION_READ)
        return link_from_batch(evidence, giver, taker);
    return link;
}

Link contacts_suppose(const Evidence *evidence, InvocationId cause, const Segment *taker)
{
    const ThreadCalls *calls = evidence->calls;
    const uint64_t cause_ns = tree_start_ns(calls->tree, cause);
    CallIndex at = taker->head - MIN(taker->head - taker->begin, TAKER_REACH);
    for (; at < taker->head; at++) {
        const TreeCall call = thread_calls_get(calls, at);
        /* The cause neither started a thread that was slow to start, nor ended a timeout. */
        if (call.role != ROLE_THREAD_START && call.role != ROLE_SLEEP && call.end_ns >= cause_ns &&
            !wait_timed_out(calls->tree, calls->all[at].id))
            break;
    }
    return (Link){calls->all[at].id, cause, LINK_INFERRED};
}

Link contacts_during(const Evidence *evidence, InvocationId cause, const Segment *taker)
{
    const ThreadCalls *calls = evidence->calls;
    const uint64_t cause_ns = tree_start_ns(calls->tree, cause);
    const CallIndex take =
        BISECT(at, taker->begin, taker->end, thread_calls_get(calls, at).end_ns < cause_ns);
    return take == taker->end ? (Link){NO_ID, NO_ID, LINK_INFERRED}
                              : (Link){calls->all[take].id, cause, LINK_INFERRED};
}

Link contacts_from_last_release(const Evidence *evidence, const Segment *giver,
                                const Segment *taker, InvocationId since)
{
    const ThreadCalls *calls = evidence->calls;
    const CallIndex end =
        BISECT(at, giver->begin, giver->end, calls->all[at].id < calls->all[taker->head].id);
    for (CallIndex at = end; at-- > giver->begin && end - at <= GIVER_REACH;)
        if (calls->actions[at] == ACTION_UNLOCK && calls->all[at].id > since)
            return contacts_suppose(evidence, calls->all[at].id, taker);
    return (Link){NO_ID, NO_ID, LINK_INFERRED};
}
