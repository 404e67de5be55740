#include "graphsh/requests/mailboxes.h"

#include "graphsh/model/bitset.h"
#include "graphsh/requests/shared_work.h"

#define SEVERAL_READERS (NO_ID - 1)
/* How many segments are looked through for a reader's next sleep, or for what led to a reply. */
enum { SEGMENT_REACH = 2 * MAX_SHARERS };

typedef struct {
    const Evidence *evidence;
    const Segments *segments;
    TreeThreadId *readers; /* by mutex: a thread, NO_ID or SEVERAL_READERS */
    Bitset *posting;       /* the stacks of the locks under which requests are posted */
    GArray *waiting;       /* WaitingRequest, grouped by reader */
    GArray *moved;         /* ExchangeId, for scratch */
} MailboxFinder;

static ObjectId object_at(const Evidence *evidence, CallIndex at)
{
    return objects_of(evidence->objects, evidence->calls->all[at].id);
}

/* The lock of the post that woke a segment, or NO_ID. It is followed by its unlock and the write.
 */
static CallIndex waking_post(const Evidence *evidence, const Segment *segment)
{
    const ThreadCalls *calls = evidence->calls;
    if (segment->origin.kind != EDGE_WAKE && segment->origin.kind != EDGE_PIPE)
        return NO_ID;
    const CallIndex write = thread_calls_find(calls, segment->origin.cause);
    const bool is_post =
        write >= calls->first[tree_thread_of(calls->tree, segment->origin.cause)] + 2 &&
        (calls->actions[write] == ACTION_EVENTFD_WRITE ||
         calls->actions[write] == ACTION_PIPE_WRITE) &&
        calls->actions[write - 1] == ACTION_UNLOCK && calls->actions[write - 2] == ACTION_LOCK;
    return is_post ? write - 2 : NO_ID;
}

static bool reads_request(const Evidence *evidence, const Segment *segment)
{
    return segment->exchange != NO_ID && evidence->calls->actions[segment->head] == ACTION_READ &&
           exchanges_get(evidence->exchanges, segment->exchange)->is_incoming;
}

static TreeThreadId thread_of(const Segments *segments, SegmentId id)
{
    return tree_thread_of(segments->calls->tree, segments->calls->all[segments->all[id].head].id);
}

static bool find_mailboxes(MailboxFinder *finder)
{
    const Segments *segments = finder->segments;
    bool has_any = false;
    for (SegmentId id = 0; id < segments->count; id++) {
        const CallIndex post = waking_post(finder->evidence, &segments->all[id]);
        if (post == NO_ID)
            continue;
        const ThreadCall lock = segments->calls->all[post];
        if (!reads_request(finder->evidence, &segments->all[segments_holding(segments, lock.id)]))
            continue;
        TreeThreadId *reader = &finder->readers[object_at(finder->evidence, post)];
        const TreeThreadId woken = thread_of(segments, id);
        *reader = *reader == NO_ID || *reader == woken ? woken : SEVERAL_READERS;
        bitset_add(finder->posting, lock.stack);
        has_any = true;
    }
    return has_any;
}

/* A program may begin to shut down before its last replies are written. So a call after the last
 * read says nothing about requests, if others have been served without it. */
static bool is_during_request(const Evidence *evidence, InvocationId id)
{
    const uint64_t time_ns = tree_start_ns(evidence->tree, id);
    const ProcessNumber process = evidence_process_of(evidence, id);
    const OpenRequests open = evidence_open_requests(evidence, process, time_ns, time_ns);
    if (open.count == 0)
        return false;
    const RequestId first = evidence->spans[evidence->first_span[process]].request;
    return open.end < evidence->first_span[process + 1] ||
           evidence->requests[first].end_ns >= time_ns;
}

/* A mutex that its reader locks too is an ordinary queue's, whose takes are recorded. */
static void drop_ordinary_queues(MailboxFinder *finder)
{
    const ThreadCalls *calls = finder->evidence->calls;
    for (CallIndex at = 0; at < calls->first[calls->threads]; at++) {
        if (calls->actions[at] != ACTION_LOCK)
            continue;
        const ThreadCall lock = calls->all[at];
        TreeThreadId *reader = &finder->readers[object_at(finder->evidence, at)];
        if (*reader == tree_thread_of(calls->tree, lock.id) &&
            !bitset_has(finder->posting, lock.stack) &&
            is_during_request(finder->evidence, lock.id))
            *reader = NO_ID;
    }
}

/* The threads that post to one which moves no exchange's bytes, as a broker does to its workers.
 * Their own calls are not the whole of a request's way. */
static Bitset *find_brokers(const MailboxFinder *finder)
{
    const Segments *segments = finder->segments;
    const ThreadCalls *calls = segments->calls;
    g_autoptr(Bitset) connected = bitset_new(calls->threads);
    for (SegmentId id = 0; id < segments->count; id++)
        if (segments->all[id].exchange != NO_ID)
            bitset_add(connected, thread_of(segments, id));
    Bitset *brokers = bitset_new(calls->threads);
    for (SegmentId id = 0; id < segments->count; id++) {
        const CallIndex post = waking_post(finder->evidence, &segments->all[id]);
        if (post != NO_ID && !bitset_has(connected, thread_of(segments, id)) &&
            is_during_request(finder->evidence, calls->all[post].id))
            bitset_add(brokers, tree_thread_of(calls->tree, calls->all[post].id));
    }
    return brokers;
}

/* The call that woke the thread which went on to write a reply, or 0. */
static InvocationId waker_of_reply(const Segments *segments, const Request *request)
{
    SegmentId id = segments_holding(segments, request->last_write);
    for (int i = 0; i < SEGMENT_REACH && segments->all[id].continues; i++)
        id--;
    return segments->all[id].origin.kind == EDGE_NONE ? 0 : segments->all[id].origin.cause;
}

/* A reader that sleeps until a later post has finished with this one, unless it is seen to prompt
 * the reply afterwards. */
static uint64_t finished_ns(const MailboxFinder *finder, const Request *request,
                            TreeThreadId reader, InvocationId post)
{
    const Segments *segments = finder->segments;
    const ThreadCalls *calls = segments->calls;
    const InvocationId after = MAX(post, waker_of_reply(segments, request));
    const SegmentId end = segments->first[reader + 1],
                    next = BISECT(id, segments->first[reader], end,
                                  calls->all[segments->all[id].begin].id < after);
    for (SegmentId id = next; id < end && id - next < SEGMENT_REACH; id++) {
        const Segment *segment = &segments->all[id];
        const CallIndex waking = waking_post(finder->evidence, segment);
        if (waking != NO_ID && calls->all[waking].id > post &&
            segment->origin.cause > segment->origin.effect)
            return MIN(request->end_ns, thread_calls_get(calls, segment->begin).start_ns);
    }
    return request->end_ns;
}

/* Notes the requests that a segment read, if it went on to post them. */
static void note_posts(MailboxFinder *finder, const Segment *segment)
{
    const Evidence *evidence = finder->evidence;
    const ThreadCalls *calls = evidence->calls;
    for (CallIndex at = segment->head; at + 1 < segment->end; at++) {
        if (calls->actions[at] != ACTION_LOCK)
            continue;
        const TreeThreadId reader = finder->readers[object_at(evidence, at)];
        if (reader >= SEVERAL_READERS || !bitset_has(finder->posting, calls->all[at].stack))
            continue;
        evidence_list_moved(evidence, segment->anchor, finder->moved);
        FOR_EACH(ExchangeId, exchange, finder->moved) {
            const RequestId id = evidence->request_of[*exchange];
            if (id == NO_ID || evidence->requests[id].one_way)
                continue;
            const WaitingRequest posted = {
                .group = reader,
                .request = id,
                .given = calls->all[at + 1].id,
                .from_ns = thread_calls_get(calls, at).start_ns,
                .to_ns = finished_ns(finder, &evidence->requests[id], reader, calls->all[at].id)};
            g_array_append_val(finder->waiting, posted);
        }
        return;
    }
}

static void share_segments(Labelling *labelling, const MailboxFinder *finder, TreeThreadId reader)
{
    const Segments *segments = finder->segments;
    for (SegmentId id = segments->first[reader]; id < segments->first[reader + 1]; id++) {
        const Segment *segment = &segments->all[id];
        const TreeCall first = thread_calls_get(segments->calls, segment->begin);
        const bool only_waits = segments->calls->actions[segment->begin] == ACTION_WAIT &&
                                segment->end - segment->begin == 1;
        if (segment_shows_nothing(segment) && segment->queue == NO_ID && !segment->is_job &&
            !only_waits)
            shared_work_add(labelling, finder->waiting, reader,
                            (SharedWork){.segment = id, .is_shown = true}, first.end_ns,
                            thread_calls_get(segments->calls, segment->end - 1).end_ns);
    }
}

void mailboxes_share(Labelling *labelling, const Evidence *evidence, const Segments *segments)
{
    g_autofree TreeThreadId *readers = no_ids_new(objects_count(evidence->objects));
    g_autoptr(Bitset) posting = bitset_new(evidence->calls->stacks);
    g_autoptr(GArray) waiting = ARRAY_OF(WaitingRequest);
    g_autoptr(GArray) moved = ARRAY_OF(ExchangeId);
    MailboxFinder finder = {evidence, segments, readers, posting, waiting, moved};
    if (!find_mailboxes(&finder))
        return;
    drop_ordinary_queues(&finder);
    g_autoptr(Bitset) brokers = find_brokers(&finder);
    for (SegmentId id = 0; id < segments->count; id++)
        if (reads_request(evidence, &segments->all[id]))
            note_posts(&finder, &segments->all[id]);
    shared_work_sort(waiting);
    TreeThreadId reader = NO_ID;
    FOR_EACH(WaitingRequest, posted, waiting) {
        if (posted->group != reader && !bitset_has(brokers, posted->group))
            share_segments(labelling, &finder, posted->group);
        reader = posted->group;
    }
}
