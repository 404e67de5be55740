#include "graphsh/requests/batch_jobs.h"

#include "graphsh/model/bitset.h"
#include "graphsh/requests/shared_work.h"

/* A segment is a connection's if it takes that one's locks so many times as often as all others'.
 */
enum { SURE_LEAD = 3 };
#define SEVERAL_CONNECTIONS (NO_ID - 1)

typedef struct {
    Labelling *labelling;
    const Evidence *evidence;
    const Segments *segments;
    EndId *owners;   /* by mutex: a connection, NO_ID or SEVERAL_CONNECTIONS */
    GArray *waiting; /* WaitingRequest, grouped by connection */
} JobSharer;

/* The mutexes of the queues whose jobs are seen to come from a read of several requests. */
static Bitset *find_batch_queues(const JobSharer *state, bool *has_any)
{
    const Segments *segments = state->segments;
    Bitset *queues = bitset_new(objects_count(state->evidence->objects));
    for (SegmentId id = 0; id < segments->count; id++) {
        const Segment *job = &segments->all[id];
        if (job->is_job && job->queue != NO_ID && state->labelling->segments[id].is_batch) {
            bitset_add(queues, job->queue);
            *has_any = true;
        }
    }
    return queues;
}

static ObjectId mutex_locked_at(const Evidence *evidence, CallIndex at)
{
    return evidence->calls->actions[at] == ACTION_LOCK
               ? objects_of(evidence->objects, evidence->calls->all[at].id)
               : NO_ID;
}

static void find_owners(JobSharer *state, const Bitset *queues)
{
    for (SegmentId id = 0; id < state->segments->count; id++) {
        const Segment *segment = &state->segments->all[id];
        if (segment->exchange == NO_ID)
            continue;
        const EndId end = exchanges_get(state->evidence->exchanges, segment->exchange)->end;
        for (CallIndex at = segment->begin; at < segment->end; at++) {
            const ObjectId mutex = mutex_locked_at(state->evidence, at);
            if (mutex == NO_ID || bitset_has(queues, mutex))
                continue;
            EndId *owner = &state->owners[mutex];
            *owner = *owner == NO_ID || *owner == end ? end : SEVERAL_CONNECTIONS;
        }
    }
}

static EndId owner_at(const JobSharer *state, CallIndex at)
{
    const ObjectId mutex = mutex_locked_at(state->evidence, at);
    return mutex == NO_ID || state->owners[mutex] == SEVERAL_CONNECTIONS ? NO_ID
                                                                         : state->owners[mutex];
}

/* A segment's first lock of its connection's, or NO_ID. A worker may look at one connection in vain
 * before it turns to another, so this is a majority vote, after Boyer and Moore. */
static CallIndex find_own_lock(const JobSharer *state, const Segment *segment)
{
    EndId leader = NO_ID;
    uint32_t lead = 0, all = 0, own = 0;
    for (CallIndex at = segment->begin; at < segment->end; at++) {
        const EndId owner = owner_at(state, at);
        if (owner == NO_ID)
            continue;
        leader = lead == 0 ? owner : leader;
        lead = owner == leader ? lead + 1 : lead - 1;
        all++;
    }
    CallIndex first = NO_ID;
    for (CallIndex at = segment->begin; all > 0 && at < segment->end; at++)
        if (owner_at(state, at) == leader && own++ == 0)
            first = at;
    return own >= SURE_LEAD * (all - own) ? first : NO_ID;
}

/* Whether a run of segments, each going on from the one before, is a job from one of `queues`. A
 * worker may take its first job unseen, but then comes to the queue for the next. */
static bool is_job_of(const JobSharer *state, SegmentId first, SegmentId end, const Bitset *queues)
{
    const Segment *taker = &state->segments->all[first], *last = &state->segments->all[end - 1];
    const ThreadCalls *calls = state->evidence->calls;
    if (taker->queue != NO_ID)
        return last->is_job && bitset_has(queues, taker->queue);
    const TreeThreadId thread = tree_thread_of(calls->tree, calls->all[taker->begin].id);
    if (taker->begin != calls->first[thread] || last->end == calls->first[thread + 1])
        return false;
    const ObjectId next = mutex_locked_at(state->evidence, last->end);
    return next != NO_ID && bitset_has(queues, next);
}

/* With `is_job` it adds to `served`; otherwise it keeps to the connections that are in it. */
static void share(const JobSharer *state, SegmentId id, bool is_job, Bitset *served)
{
    const Segment *segment = &state->segments->all[id];
    const CallIndex lock = segment_shows_nothing(segment) ? find_own_lock(state, segment) : NO_ID;
    if (lock == NO_ID)
        return;
    const EndId end = owner_at(state, lock);
    const SegmentLabel label = state->labelling->segments[id];
    if ((!is_job && !bitset_has(served, end)) ||
        (label.certainty == CERTAINTY_SURE && !label.is_batch &&
         state->evidence->requests[label.owner].connection == end))
        return;
    const uint64_t time_ns = thread_calls_get(state->evidence->calls, lock).end_ns;
    if (shared_work_add(state->labelling, state->waiting, end,
                        (SharedWork){.segment = id, .is_shown = is_job}, time_ns, time_ns))
        bitset_add(served, end);
}

/* Takes either the segments of the jobs, or all the others. */
static void share_all(const JobSharer *state, const Bitset *queues, bool are_jobs, Bitset *served)
{
    const Segments *segments = state->segments;
    for (SegmentId first = 0, end; first < segments->count; first = end) {
        bool is_blank = segments->all[first].exchange == NO_ID;
        for (end = first + 1; end < segments->count && segments->all[end].continues; end++)
            is_blank &= segments->all[end].exchange == NO_ID;
        const bool is_job = is_blank && is_job_of(state, first, end, queues);
        for (SegmentId id = first; id < end && is_job == are_jobs; id++)
            if (is_job || !segments->all[id].is_job)
                share(state, id, is_job, served);
    }
}

void batch_jobs_share(Labelling *labelling, const Evidence *evidence, const Segments *segments)
{
    JobSharer state = {labelling, evidence, segments, NULL, NULL};
    bool has_queues = false;
    g_autoptr(Bitset) queues = find_batch_queues(&state, &has_queues);
    if (!has_queues)
        return;
    g_autofree EndId *owners = state.owners = no_ids_new(objects_count(evidence->objects));
    g_autoptr(GArray) waiting = state.waiting = ARRAY_OF(WaitingRequest);
    find_owners(&state, queues);
    for (RequestId id = 0; id < evidence->request_count; id++) {
        const Request *request = &evidence->requests[id];
        const WaitingRequest open = {request->connection, id, NO_ID, request->read_ns,
                                     request->end_ns,     0};
        g_array_append_val(waiting, open);
    }
    shared_work_sort(waiting);
    g_autoptr(Bitset) served = bitset_new(channels_count(evidence->channels));
    share_all(&state, queues, true, served);
    share_all(&state, queues, false, served);
}
