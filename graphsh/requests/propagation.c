#include "graphsh/requests/propagation.h"

/* So many queues on the way to one reply are told whether they fitted. */
enum { MAX_QUEUES_ON_PATH = 4 };

/* The one segment that another has its work from. */
typedef struct {
    SegmentId segment; /* or NO_ID */
    Certainty forward, backward;
    ObjectId queue; /* through which, or NO_ID */
} WorkSource;

static const WorkSource NO_SOURCE = {NO_ID, CERTAINTY_NONE, CERTAINTY_NONE, NO_ID};

SegmentId propagation_sender(const Propagation *state, ExchangeId id)
{
    const InvocationId send = exchanges_get(state->evidence->exchanges, id)->call.first;
    const SegmentId sender = send == NO_ID ? NO_ID : segments_holding(state->segments, send);
    return sender != NO_ID && state->segments->all[sender].sharers == 1 ? sender : NO_ID;
}

static WorkSource source_by_edge(const Propagation *state, SegmentId id)
{
    const Segment *segment = &state->segments->all[id];
    if (segment->continues)
        return (WorkSource){id - 1, CERTAINTY_SURE, CERTAINTY_SURE, NO_ID};
    const InvocationId entry = labelling_entry(state->labelling, segment);
    if (entry != NO_ID) {
        /* A thread that takes what it has just added only goes on with its own work. */
        const bool is_unsure = segment->had_choice && state->queues[segment->queue].is_suspect &&
                               segments_holding(state->segments, entry) != id - 1;
        const Certainty certainty = is_unsure ? CERTAINTY_LIKELY : CERTAINTY_SURE;
        return (WorkSource){segments_holding(state->segments, entry), certainty, certainty,
                            segment->queue};
    }
    const SegmentEdge *origin = &segment->origin;
    if (origin->kind == EDGE_NONE)
        return NO_SOURCE;
    if (origin->kind == EDGE_WAKE)
        return (WorkSource){segments_holding(state->segments, origin->cause), CERTAINTY_LIKELY,
                            CERTAINTY_GUESS, NO_ID};
    const Certainty certainty = origin->inferred ? CERTAINTY_LIKELY : CERTAINTY_SURE;
    return (WorkSource){segments_holding(state->segments, origin->cause), certainty, certainty,
                        NO_ID};
}

static WorkSource source_of(const Propagation *state, SegmentId id)
{
    const Segment *segment = &state->segments->all[id];
    if (segment->exchange != NO_ID &&
        !exchanges_get(state->evidence->exchanges, segment->exchange)->is_incoming) {
        const SegmentId sender = propagation_sender(state, segment->exchange);
        if (sender != id)
            return (WorkSource){sender, CERTAINTY_SURE, CERTAINTY_SURE, NO_ID};
    }
    WorkSource source = source_by_edge(state, id);
    if (segment->is_deferred || segment->may_be_next_job) {
        source.forward = MIN(source.forward, CERTAINTY_GUESS);
        source.backward = MIN(source.backward, CERTAINTY_GUESS);
    }
    return source;
}

static SegmentLabel sure_label(RequestId id)
{
    return id == NO_ID ? NO_LABEL : (SegmentLabel){id, CERTAINTY_SURE, false};
}

static RequestId tied_request(const Evidence *evidence, Tie tie)
{
    return tie.count > 0 && tie.is_sure ? evidence->request_of[tie.candidates[0]] : NO_ID;
}

/* False if a segment's own calls do not show what it is for. */
static bool find_own_label(const Propagation *state, SegmentId id, SegmentLabel *label)
{
    const Evidence *evidence = state->evidence;
    const Segment *segment = &state->segments->all[id];
    if (segment->around != NO_ID) {
        *label = sure_label(segment->around);
        return true;
    }
    if (segment->sharers > 1) {
        *label = (SegmentLabel){id, CERTAINTY_SURE, true};
        return true;
    }
    if (segment->exchange != NO_ID) {
        *label = sure_label(evidence->request_of[segment->exchange]);
        if (label->owner != NO_ID ||
            exchanges_get(evidence->exchanges, segment->exchange)->is_incoming)
            return true;
        *label =
            sure_label(tied_request(evidence, ties_of_exchange(evidence->ties, segment->exchange)));
    } else {
        *label = sure_label(segment->tied);
    }
    return label->owner != NO_ID || segment->is_unrelated ||
           (segment->is_locked_job && segment->sole == NO_ID && segment->exchange == NO_ID);
}

static bool has_sole_label(const Propagation *state, SegmentId id)
{
    const Segment *segment = &state->segments->all[id];
    return segment->sole != NO_ID &&
           (segment->exchange == NO_ID || propagation_sender(state, segment->exchange) == id);
}

static SegmentLabel sole_label(const Propagation *state, SegmentId id)
{
    const Segment *segment = &state->segments->all[id];
    const LockedJob *job = locked_jobs_of_request(state->segments->jobs, segment->sole);
    const bool is_sure = !segment->is_locked_job || !job || job->is_sure;
    return (SegmentLabel){segment->sole, is_sure ? CERTAINTY_SURE : CERTAINTY_LIKELY, false};
}

/* The call of its source that gave a segment its work, or NO_ID if it only goes on from there. */
static InvocationId giving_call(const Propagation *state, const Segment *segment, WorkSource source)
{
    if (source.queue != NO_ID)
        return labelling_entry(state->labelling, segment);
    return segment->continues || segment->exchange != NO_ID ? NO_ID : segment->origin.cause;
}

/* What a segment inherits, unless it was given its work before that request was read, or the
 * request had been answered before its work began. */
static SegmentLabel inherit(Propagation *state, SegmentId id, WorkSource source)
{
    const Segment *segment = &state->segments->all[id];
    SegmentLabel label = state->forward[source.segment];
    label.certainty = (uint8_t)MIN(label.certainty, source.forward);
    if (label.is_batch && !segment->continues)
        label.certainty = MIN(label.certainty, CERTAINTY_LIKELY);
    if (label.is_batch || label.owner == NO_ID)
        return label;
    const Request *request = &state->evidence->requests[label.owner];
    if (giving_call(state, segment, source) < request->first_read)
        return NO_LABEL;
    const InvocationId work = segment->watched != NO_ID && segment->exchange == NO_ID
                                  ? segment->watched
                                  : state->evidence->calls->all[segment->head].id;
    const bool is_late = !request->one_way && work > request->last_id;
    if (source.queue != NO_ID && segment->exchange == NO_ID &&
        state->forward[source.segment].certainty == CERTAINTY_SURE) {
        state->queues[source.queue].late += is_late;
        state->queues[source.queue].timely += !is_late;
        if (is_late && segment->had_choice)
            g_array_append_val(state->overtaken, id);
    }
    return is_late ? NO_LABEL : label;
}

typedef struct {
    SegmentId id;
    WorkSource source;
} PendingSegment;

/* Each segment has one source, so it goes up the chain to a known label, and then down again. */
static void label_forward(Propagation *state)
{
    g_autofree bool *is_seen = g_new0(bool, state->segments->count);
    g_autoptr(GArray) chain = ARRAY_OF(PendingSegment);
    for (SegmentId start = 0; start < state->segments->count; start++) {
        for (SegmentId id = start; !is_seen[id];) {
            is_seen[id] = true;
            if (find_own_label(state, id, &state->forward[id]))
                break;
            if (has_sole_label(state, id)) {
                state->forward[id] = sole_label(state, id);
                break;
            }
            const PendingSegment pending = {id, source_of(state, id)};
            if (pending.source.segment == NO_ID)
                break;
            g_array_append_val(chain, pending);
            id = pending.source.segment;
        }
        if (chain->len == 0)
            continue;
        for (guint i = chain->len; i-- > 0;) {
            const PendingSegment *pending = &g_array_index(chain, PendingSegment, i);
            state->forward[pending->id] = inherit(state, pending->id, pending->source);
        }
        g_array_set_size(chain, 0);
    }
}

/* A poller that saw a request arrive may have handed the connection to the thread that read it. */
static void label_dispatcher(Propagation *state, SegmentId reader, RequestId id)
{
    const WorkSource source = source_by_edge(state, reader);
    if (source.segment == NO_ID || state->segments->all[reader].continues)
        return;
    const Segment *poller = &state->segments->all[source.segment];
    const Request *request = &state->evidence->requests[id];
    /* One that goes on to run a watched function has work of its own. */
    const InvocationId given = MIN(state->segments->all[reader].origin.cause, request->first_read);
    if (poller->watched != NO_ID && poller->watched > given)
        return;
    if (poller->follows_poll && state->forward[source.segment].certainty <= CERTAINTY_LIKELY &&
        (request->arrival != ARRIVAL_SEND ||
         thread_calls_get(state->evidence->calls, poller->end - 1).start_ns >= request->start_ns))
        state->backward[source.segment] = sure_label(id);
}

/* What a walk back from a reply leaves on the segments that it has passed in vain. */
static const SegmentLabel WITHDRAWN = {NO_ID, CERTAINTY_SURE, false};

/* A thread clears up after a job, and may wake others as it does. So a walk that ends in another
 * request's job has only found that one thing came after the other, and its labels are withdrawn.
 */
static bool ends_in_other_job(const Propagation *state, SegmentId id, RequestId request)
{
    const LockedJob *job =
        locked_jobs_around(state->segments->jobs, state->segments->all[id].begin);
    const SegmentLabel met = state->backward[id];
    return job ? job->request != NO_ID && job->request != request
               : met.owner == NO_ID && met.certainty == WITHDRAWN.certainty;
}

static void withdraw_labels(Propagation *state, SegmentId id, uint32_t count)
{
    while (count-- > 0) {
        id = source_of(state, id).segment;
        state->backward[id] = WITHDRAWN;
    }
}

/* Goes back until it meets a segment that shows its own request, and tells the queues on the way
 * whether that was the same one. */
static void label_backward_from(Propagation *state, SegmentId start, RequestId request)
{
    ObjectId queues[MAX_QUEUES_ON_PATH];
    uint32_t queue_count = 0;
    Certainty certainty = CERTAINTY_SURE;
    SegmentLabel met;
    for (SegmentId id = start, passed = 0;; passed++) {
        const WorkSource source = source_of(state, id);
        if (source.segment == NO_ID)
            return;
        id = source.segment;
        certainty = MIN(certainty, source.backward);
        if (source.queue != NO_ID && queue_count < MAX_QUEUES_ON_PATH)
            queues[queue_count++] = source.queue;
        if (ends_in_other_job(state, id, request)) {
            withdraw_labels(state, start, passed);
            return;
        }
        if (find_own_label(state, id, &met))
            break;
        met = state->backward[id];
        if (met.certainty >= certainty)
            break;
        state->backward[id] = (SegmentLabel){request, (uint8_t)certainty, false};
    }
    if (certainty > CERTAINTY_GUESS && met.owner != NO_ID && !met.is_batch && met.owner != request)
        for (uint32_t i = 0; i < queue_count; i++)
            state->queues[queues[i]].conflicts++;
}

/* A worker that sends a value to a goroutine in the middle of a request has been working for that.
 * If it sends to several, one that disagrees with how it came by its work counts, and so is settled
 * as a conflict. */
static void label_sender(Propagation *state, SegmentId taker)
{
    const SegmentLabel label = state->forward[taker];
    const SegmentId id =
        segments_holding(state->segments, state->segments->all[taker].origin.cause);
    const Segment *sender = &state->segments->all[id];
    const bool shows_own =
        sender->sole != NO_ID || sender->watched != NO_ID ||
        (sender->exchange != NO_ID && (state->evidence->request_of[sender->exchange] != NO_ID ||
                                       propagation_sender(state, sender->exchange) != id));
    if (shows_own || label.owner == NO_ID || label.is_batch || label.certainty != CERTAINTY_SURE ||
        (state->backward[id].certainty == CERTAINTY_SURE &&
         label.owner == state->forward[id].owner))
        return;
    state->backward[id] = label;
    label_backward_from(state, id, label.owner);
}

static void label_backward(Propagation *state)
{
    const Evidence *evidence = state->evidence;
    for (SegmentId id = 0; id < state->segments->count; id++)
        state->backward[id] = NO_LABEL;
    for (SegmentId id = 0; id < state->segments->count; id++) {
        const Segment *segment = &state->segments->all[id];
        if (segment->queue != NO_ID)
            state->queues[segment->queue].takes +=
                labelling_entry(state->labelling, segment) != NO_ID;
        if (segment->is_sent_back)
            label_sender(state, id);
        SegmentLabel own;
        if (!find_own_label(state, id, &own) || own.owner == NO_ID || own.is_batch)
            continue;
        const Request *request = &evidence->requests[own.owner];
        /* What led to a function's call is no part of its request. */
        if (request->root != NO_ID && segment_has(state->segments, segment, request->first_read))
            continue;
        if (evidence->calls->all[segment->head].id == request->first_read)
            label_dispatcher(state, id, own.owner);
        else if (evidence->calls->actions[segment->head] != ACTION_READ)
            label_backward_from(state, id, own.owner);
    }
}

void propagation_run(Propagation *state)
{
    for (ObjectId id = 0; id < objects_count(state->evidence->objects); id++)
        state->queues[id] = (QueueFit){.is_suspect = state->queues[id].is_suspect};
    g_array_set_size(state->overtaken, 0);
    label_forward(state);
    label_backward(state);
}
