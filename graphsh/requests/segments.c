#include "graphsh/requests/segments.h"

#include "common/column.h"
#include "common/parallel.h"
#include "graphsh/requests/goroutine_hand_offs.h"
#include "graphsh/requests/hand_offs.h"
#include "graphsh/requests/queue_order.h"

static bool has_open_request(const Segmenter *state, CallIndex at)
{
    const ExchangeId exchange = state->current.exchange;
    const RequestId id = exchange == NO_ID ? NO_ID : state->evidence->request_of[exchange];
    return id != NO_ID &&
           request_is_open_at(&state->evidence->requests[id], segmenter_id_at(state, at));
}

/* A call that shows what its segment is for. */
static void note_head(Segmenter *state, CallIndex at, bool is_output)
{
    const Segment *segment = &state->current;
    const bool is_deferred = is_output && segmenter_has_trait(state, at, STACK_DEFERRED);
    const bool has_own_work = segment->watched != NO_ID ||
                              (state->has_output && !segment->follows_poll) || segment->continues ||
                              (segment->origin.kind == EDGE_WAKE &&
                               state->calls->actions[segment->head] == ACTION_HAND_OFF_READ);
    if (!segmenter_is_blank(state) || (!is_output && has_own_work) ||
        (is_deferred && (state->has_output || segment->watched != NO_ID)))
        segmenter_cut_before(state, at, is_output);
    state->current.head = state->last_event = at;
    state->current.is_deferred = is_deferred;
    state->current.follows_poll = false;
    state->current.sole = open_tasks_sole(state->tasks, at);
    state->coroutine = tree_coroutine_of(state->evidence->tree, segmenter_id_at(state, at));
}

static void note_transfer(Segmenter *state, CallIndex at)
{
    const InvocationId id = segmenter_id_at(state, at);
    if (!segmenter_moves_same(state, at)) {
        note_head(state, at, state->calls->actions[at] == ACTION_WRITE);
        state->current.exchange = g_array_index(state->moved, ExchangeId, 0);
        state->current.sharers = state->moved->len;
        state->current.is_own_answer = segmenter_has_trait(state, at, STACK_ANSWERS);
        if (state->moved->len > 1)
            g_array_append_vals(g_array_set_size(state->batch, 0), state->moved->data,
                                state->moved->len);
    }
    state->current.anchor = id;
    state->last_event = at;
    FOR_EACH(ExchangeId, exchange, state->moved)
        open_tasks_note(state->tasks, id, *exchange, state->moved->len == 1);
}

/* A connect is for the first exchange on its connection. */
static void note_connect(Segmenter *state, CallIndex at)
{
    const ExchangeId exchange =
        state->first_on_end[channels_end_of(state->evidence->channels, segmenter_id_at(state, at))];
    if (exchange == NO_ID || exchange == state->current.exchange ||
        exchanges_get(state->evidence->exchanges, exchange)->is_incoming)
        return;
    note_head(state, at, true);
    state->current.exchange = exchange;
    state->current.sharers = 1;
}

/* A thread that accepts, or looks in vain at another client's connection, has turned to other
 * things. In the middle of work, a probe of its own connection or of one to another server
 * shows nothing. */
static void note_unrelated(Segmenter *state, CallIndex at)
{
    const Evidence *evidence = state->evidence;
    if (state->calls->actions[at] == ACTION_EMPTY_READ) {
        const EndId end = channels_end_of(evidence->channels, segmenter_id_at(state, at));
        const ExchangeId first = state->first_on_end[end];
        const bool is_client =
            first == NO_ID ? channels_end(evidence->channels, end)->opening != OPENED_BY_ACCEPT
                           : !exchanges_get(evidence->exchanges, first)->is_incoming;
        const RequestId sole = open_tasks_sole(state->tasks, at);
        const bool only_polled = state->current.follows_poll && sole == NO_ID;
        if ((is_client && !only_polled && !state->current.is_unrelated) ||
            segmenter_was_handed_work(state) ||
            (sole != NO_ID && evidence->requests[sole].connection == end) ||
            (has_open_request(state, at) &&
             exchanges_get(evidence->exchanges, state->current.exchange)->end == end))
            return;
    }
    note_head(state, at, false);
    state->current.is_unrelated = true;
}

/* A control message, and what led up to it, is no part of the work that comes next. */
static void note_control_write(Segmenter *state, CallIndex at)
{
    const Segment *segment = &state->current;
    if (segmenter_is_blank(state) && !segmenter_was_handed_work(state) && !segment->continues &&
        segment->watched == NO_ID && segment->sole == NO_ID && segment->follows_poll) {
        note_head(state, at, false);
        state->current.is_unrelated = true;
    } else if (!segmenter_is_blank(state)) {
        state->last_event = at;
    }
}

static void note_watched(Segmenter *state, CallIndex at)
{
    const Segment *segment = &state->current;
    const bool follows_transfer = segment->anchor != NO_ID && segment->anchor > segment->watched;
    if (segment->watched == NO_ID || state->has_output || state->has_woken || follows_transfer)
        segmenter_note_output(state, at);
    state->has_woken = false;
    if (state->current.watched == NO_ID) {
        const Tie tie = ties_of_call(state->evidence->ties, segmenter_id_at(state, at));
        state->current.watched = segmenter_id_at(state, at);
        state->current.is_deferred |=
            segmenter_is_blank(state) && segmenter_has_trait(state, at, STACK_DEFERRED);
        if (tie.count > 0 && tie.is_sure)
            state->current.tied = state->evidence->request_of[tie.candidates[0]];
    }
    state->last_event = at;
}

static void go_on_at(Segmenter *state, CallIndex at)
{
    if (at > state->current.begin) {
        segmenter_cut_at(state, at);
        state->current.continues = true;
    }
}

/* The reader of a batch that has handed some of it on may keep one request for itself. */
static void note_sleep(Segmenter *state, CallIndex at)
{
    if (state->current.sharers > 1 && state->has_woken &&
        state->calls->actions[state->current.head] == ACTION_READ &&
        !segmenter_is_enclosed(state, at))
        go_on_at(state, at);
    state->current.has_sleep = true;
}

/* Only some calls tell their coroutine. The others go with those by the call tree. */
static void note_coroutine(Segmenter *state, CallIndex at)
{
    const ContextPointerId coroutine =
        tree_coroutine_of(state->evidence->tree, segmenter_id_at(state, at));
    if (coroutine == 0 || coroutine == state->coroutine)
        return;
    if (state->coroutine != 0)
        segmenter_cut_before(state, at, false);
    state->coroutine = coroutine;
    state->current.sole = open_tasks_sole(state->tasks, at);
}

/* Whatever the thread has read or taken before such a job, the job may be for another request.
 * What it does once the job's lock is gone is no longer for the job. */
static void note_locked_job(Segmenter *state, CallIndex at)
{
    const GArray *jobs = state->jobs->all;
    if (state->next_job > 0 && g_array_index(jobs, LockedJob, state->next_job - 1).cleared == at)
        go_on_at(state, at);
    if (state->next_job == jobs->len || g_array_index(jobs, LockedJob, state->next_job).begin != at)
        return;
    state->next_job++;
    go_on_at(state, at);
}

static void note_call(Segmenter *state, CallIndex at)
{
    const CallAction action = state->calls->actions[at];
    if (thread_calls_is_lock_call(state->calls, at)) {
        hand_offs_note_lock(state, at);
        return;
    }
    if (action == ACTION_PIPE_WRITE || action == ACTION_EVENTFD_WRITE || action == ACTION_SIGNAL ||
        action == ACTION_WATCHED)
        note_coroutine(state, at);
    const Role role = tree_role_of(state->evidence->tree, segmenter_id_at(state, at));
    state->has_worked |= action != ACTION_WAIT && action != ACTION_SIGNAL && role != ROLE_SAMPLE &&
                         role != ROLE_SLEEP;
    if (role == ROLE_SLEEP)
        note_sleep(state, at);
    switch (action) {
    case ACTION_WAIT:
        hand_offs_note_wait(state, at);
        break;
    case ACTION_HAND_OFF_READ:
        hand_offs_note_read(state, at);
        break;
    case ACTION_READ:
    case ACTION_WRITE:
        note_transfer(state, at);
        break;
    case ACTION_CONNECT:
        note_connect(state, at);
        break;
    case ACTION_ACCEPT:
    case ACTION_EMPTY_READ:
        note_unrelated(state, at);
        break;
    case ACTION_EMPTY_WRITE:
        note_control_write(state, at);
        break;
    case ACTION_PIPE_WRITE:
    case ACTION_START:
        segmenter_note_output(state, at);
        break;
    case ACTION_WATCHED:
        note_watched(state, at);
        break;
    case ACTION_SIGNAL:
    case ACTION_EVENTFD_WRITE:
        state->has_woken = true;
        if (state->has_output || state->current.watched != NO_ID || action == ACTION_EVENTFD_WRITE)
            state->last_event = at;
        break;
    default:
        break;
    }
}

static void segment_thread(Segmenter *state, TreeThreadId thread)
{
    const CallIndex first = state->calls->first[thread];
    state->thread_end = state->calls->first[thread + 1];
    if (first == state->thread_end)
        return;
    state->job_queue = state->job_loop = state->unsure_take = NO_ID;
    state->is_adding = state->has_passed_on = state->has_worked = state->has_woken = false;
    const bool is_goroutine = thread_is_goroutine(tree_thread(state->evidence->tree, thread));
    segmenter_open(state, first, first);
    segmenter_set_origin(state, tree_root_of(state->evidence->tree, segmenter_id_at(state, first)),
                         EDGE_START);
    const bool any_call_may_cut = is_goroutine || state->evidence->around || state->jobs->all->len;
    for (CallIndex at = first; at < state->thread_end;
         at = any_call_may_cut ? at + 1 : hand_offs_pass_locks(state, at + 1)) {
        if (evidence_request_around(state->evidence, at) != state->current.around)
            segmenter_cut_at(state, at);
        note_locked_job(state, at);
        if (!is_goroutine || !goroutine_hand_offs_note(state, at))
            note_call(state, at);
    }
    segmenter_close(state, state->thread_end);
}

static ExchangeId *list_first_exchanges(const Evidence *evidence)
{
    ExchangeId *first = no_ids_new(channels_count(evidence->channels));
    for (ExchangeId id = exchanges_count(evidence->exchanges); id-- > 0;)
        first[exchanges_get(evidence->exchanges, id)->end] = id;
    return first;
}

/* Some threads in a row, which are cut apart from the others. */
typedef struct {
    TreeThreadId first, end;
    GArray *segments, *holds; /* Segment, QueueHold */
} SegmentPart;

typedef struct {
    Segmenter shared; /* what all parts begin with */
    GArray *parts;
    SegmentId *counts; /* by thread */
} Segmenting;

static void segment_part(void *data, uint32_t index)
{
    enum { USUAL_SEGMENT_CALLS = 16 };
    const Segmenting *job = data;
    SegmentPart *part = &g_array_index(job->parts, SegmentPart, index);
    Segmenter state = job->shared;
    const CallIndex first = state.calls->first[part->first];
    const GArray *jobs = state.jobs->all;
    g_autoptr(GArray) moved = state.moved = ARRAY_OF(ExchangeId);
    g_autoptr(GArray) batch = state.batch = ARRAY_OF(ExchangeId);
    g_autofree uint8_t *held_for = state.held_for =
        g_new0(uint8_t, objects_count(state.evidence->objects));
    state.segments = part->segments =
        column_array_new(Segment, (state.calls->first[part->end] - first) / USUAL_SEGMENT_CALLS);
    state.holds = part->holds = ARRAY_OF(QueueHold);
    state.next_job = BISECT(i, 0, jobs->len, g_array_index(jobs, LockedJob, i).begin < first);
    for (TreeThreadId thread = part->first; thread < part->end; thread++) {
        const guint before = state.segments->len;
        segment_thread(&state, thread);
        job->counts[thread] = state.segments->len - before;
    }
}

/* A coroutine may move between threads, so with any of those all are one part. */
static GArray *divide_threads(const ThreadCalls *calls)
{
    enum { LEAST_PART_CALLS = 1 << 14, MOST_PARTS = 32 };
    CallIndex least = MAX(LEAST_PART_CALLS, calls->first[calls->threads] / MOST_PARTS);
    for (uint32_t i = 0; i < tree_trace_count(calls->tree); i++)
        least = trace_has_coroutines(tree_trace(calls->tree, i)) ? UINT32_MAX : least;
    GArray *parts = ARRAY_OF(SegmentPart);
    for (TreeThreadId first = 0, end = 1; end <= calls->threads; end++) {
        if (end < calls->threads && calls->first[end] - calls->first[first] < least)
            continue;
        g_array_append_vals(parts, &(SegmentPart){.first = first, .end = end}, 1);
        first = end;
    }
    return parts;
}

typedef struct {
    const GArray *parts;
    const Segments *segments;
} Joining;

/* Frees the part's segments. */
static void join_part(void *data, uint32_t index)
{
    const Joining *job = data;
    const Segments *segments = job->segments;
    const SegmentPart *part = &g_array_index(job->parts, SegmentPart, index);
    SegmentId id = segments->first[part->first];
    FOR_EACH(const Segment, segment, part->segments) {
        segments->all[id] = *segment;
        segments->last_calls[id++] = segments->calls->all[segment->end - 1].id;
    }
    g_array_unref(part->segments);
}

/* Frees the parts' arrays. */
static void join_parts(const GArray *parts, Segments *segments, GArray *holds)
{
    segments->all = column_new(Segment, segments->count);
    segments->last_calls = g_new(InvocationId, segments->count);
    parallel_for(parts->len, parts->len, join_part, &(Joining){parts, segments});
    FOR_EACH(const SegmentPart, part, parts) {
        g_array_append_vals(holds, part->holds->data, part->holds->len);
        g_array_unref(part->holds);
    }
}

Segments segments_find(const Evidence *evidence, const Loops *loops, const LockedJobs *jobs)
{
    const ThreadCalls *calls = evidence->calls;
    g_autoptr(OpenTasks) tasks = open_tasks_new(evidence, jobs);
    g_autofree ExchangeId *first_on_end = list_first_exchanges(evidence);
    g_autoptr(GHashTable) woken = goroutine_hand_offs_index(evidence);
    g_autoptr(GArray) parts = divide_threads(calls);
    Segments segments = {
        .first = g_new0(SegmentId, calls->threads + 1), .calls = calls, .jobs = jobs};
    const Segmenter shared = {.evidence = evidence,
                              .calls = calls,
                              .loops = loops,
                              .jobs = jobs,
                              .tasks = tasks,
                              .first_on_end = first_on_end,
                              .woken = woken};
    parallel_for(parts->len, parts->len, segment_part,
                 &(Segmenting){shared, parts, segments.first + 1});
    for (TreeThreadId thread = 0; thread < calls->threads; thread++)
        segments.count = segments.first[thread + 1] += segments.first[thread];
    segments.recent = g_memdup2(segments.first, calls->threads * sizeof(SegmentId));
    g_autoptr(GArray) holds = ARRAY_OF(QueueHold);
    join_parts(parts, &segments, holds);
    queue_order_play(&segments, holds, loops);
    return segments;
}

void segments_clear(Segments *segments)
{
    g_free(segments->all);
    g_free(segments->first);
    g_free(segments->recent);
    g_free(segments->last_calls);
}
