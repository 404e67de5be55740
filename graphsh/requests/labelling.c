#include "graphsh/requests/labelling.h"

#include "graphsh/requests/batch_jobs.h"
#include "graphsh/requests/mailboxes.h"
#include "graphsh/requests/propagation.h"
#include "graphsh/requests/undecided.h"

/* The other order is tried for so many queues, if one take in so many does not fit. */
enum { MAX_QUEUES_TRIED = 4, TAKES_PER_MISFIT = 100 };

static uint32_t misfits(const QueueFit *fit)
{
    return fit->conflicts + fit->late;
}

/* Runs the propagation with the newest entry first in those of `queues` whose bits are set. */
static uint64_t count_misfits(Propagation *state, const ObjectId *queues, uint32_t count,
                              uint32_t reversed)
{
    for (uint32_t i = 0; i < count; i++)
        state->labelling->orders[queues[i]] =
            reversed >> i & 1 ? QUEUE_NEWEST_FIRST : QUEUE_OLDEST_FIRST;
    propagation_run(state);
    uint64_t total = 0;
    for (uint32_t i = 0; i < count; i++)
        total += misfits(&state->queues[queues[i]]);
    return total;
}

/* Queues are first in, first out, unless the trace fits the reverse twice as well: in one of those
 * that fit badly, or in them all. Leaves the propagation as under the orders chosen. */
static void choose_orders(Propagation *state)
{
    const uint32_t objects = objects_count(state->evidence->objects);
    propagation_run(state);
    ObjectId queues[MAX_QUEUES_TRIED];
    uint32_t count = 0, best = 0;
    uint64_t least = 0;
    for (ObjectId id = 0; id < objects && count < MAX_QUEUES_TRIED; id++) {
        if (misfits(&state->queues[id]) > state->queues[id].takes / TAKES_PER_MISFIT) {
            queues[count++] = id;
            least += misfits(&state->queues[id]);
        }
    }
    least /= 2;
    for (uint32_t trial = 0; trial < count + (count > 1); trial++) {
        const uint32_t reversed = trial < count ? 1U << trial : (1U << count) - 1;
        const uint64_t total = count_misfits(state, queues, count, reversed);
        if (total < least) {
            least = total;
            best = reversed;
        }
    }
    if (count > 0)
        count_misfits(state, queues, count, best);
    bool has_suspect = false;
    for (ObjectId id = 0; id < objects; id++)
        has_suspect |= state->queues[id].is_suspect = misfits(&state->queues[id]) > 0;
    if (has_suspect)
        propagation_run(state);
}

/* If most of a queue's work is done before the reply, a request whose turn seems to have come after
 * its reply was in truth taken out of turn. */
static void doubt_overtaken(const Propagation *state)
{
    FOR_EACH(SegmentId, id, state->overtaken) {
        const Segment *taker = &state->segments->all[*id];
        const SegmentLabel added = state->forward[segments_holding(
            state->segments, labelling_entry(state->labelling, taker))];
        if (state->queues[taker->queue].timely > state->queues[taker->queue].takes / 2)
            state->labelling->doubts[added.owner] |= request_doubt_bit(REQUEST_DOUBT_ORDER);
    }
}

/* The surer label wins. Two unsure ones that agree prove nothing, since both orders may be wrong
 * alike. Of two equally sure ones that differ the reply's wins, and both requests are in doubt.
 * So is a request whose reply leads back to another's work. */
static SegmentLabel settle(const Propagation *state, SegmentId id)
{
    SegmentLabel forward = state->forward[id], backward = state->backward[id];
    if (backward.owner == NO_ID || state->segments->all[id].around != NO_ID ||
        state->segments->all[id].is_locked_job)
        return forward;
    /* A thread that runs a watched function and then replies shows more than whoever woke it. */
    if (state->segments->all[id].watched != NO_ID && backward.certainty == CERTAINTY_GUESS &&
        (forward.is_batch || forward.certainty == CERTAINTY_LIKELY) &&
        forward.owner != backward.owner)
        return backward;
    if (forward.is_batch)
        return backward.certainty > CERTAINTY_GUESS ? backward : forward;
    if (forward.owner != backward.owner && forward.certainty == backward.certainty &&
        forward.certainty > CERTAINTY_GUESS) {
        state->labelling->doubts[forward.owner] |= request_doubt_bit(REQUEST_DOUBT_ORDER);
        backward.certainty = CERTAINTY_LIKELY;
    }
    if (forward.certainty <= backward.certainty)
        return backward;
    if (forward.owner != backward.owner && backward.certainty == CERTAINTY_LIKELY)
        state->labelling->doubts[backward.owner] |= request_doubt_bit(REQUEST_DOUBT_ORDER);
    return forward;
}

/* A hand-off cannot have been for another request if there was none. */
static bool is_alone(const Evidence *evidence, const Segment *segment, RequestId id)
{
    const Request *request = &evidence->requests[id];
    const uint64_t time_ns = thread_calls_get(evidence->calls, segment->head).end_ns;
    const OpenRequests open = evidence_open_requests(
        evidence, evidence_process_of(evidence, request->first_read), time_ns, time_ns);
    return open.count == 0 || (open.count == 1 && open.request == id);
}

static void settle_segments(const Propagation *state)
{
    for (SegmentId id = 0; id < state->segments->count; id++) {
        const Segment *segment = &state->segments->all[id];
        SegmentLabel label = segment->exchange == NO_ID ? settle(state, id) : NO_LABEL;
        if (label.certainty == CERTAINTY_GUESS && segment->watched == NO_ID && !segment->is_job)
            label = NO_LABEL;
        if (label.certainty == CERTAINTY_LIKELY && !label.is_batch &&
            is_alone(state->evidence, segment, label.owner))
            label.certainty = CERTAINTY_SURE;
        state->labelling->segments[id] = label;
    }
}

/* Pointers that lead elsewhere put an inherited label in doubt, even if they settle nothing. */
static SegmentLabel check_against_tie(const Evidence *evidence, SegmentLabel label, Tie tie)
{
    if (tie.count > 0 && !label.is_batch && evidence->request_of[tie.candidates[0]] != label.owner)
        label.certainty = MIN(label.certainty, CERTAINTY_GUESS);
    return label;
}

static SegmentLabel settle_exchange(const Propagation *state, ExchangeId id)
{
    const Evidence *evidence = state->evidence;
    RequestId request = evidence->request_of[id];
    if (request == NO_ID && !exchanges_get(evidence->exchanges, id)->is_incoming) {
        const Tie tie = ties_of_exchange(evidence->ties, id);
        const SegmentId sender = propagation_sender(state, id);
        const InvocationId send = exchanges_get(evidence->exchanges, id)->call.first;
        if (evidence->around && send != NO_ID)
            request = evidence->around[thread_calls_find(evidence->calls, send)];
        if (request != NO_ID)
            return (SegmentLabel){request, CERTAINTY_SURE, false};
        if (tie.count > 0 && tie.is_sure)
            request = evidence->request_of[tie.candidates[0]];
        else if (sender != NO_ID)
            return check_against_tie(evidence, settle(state, sender), tie);
    }
    return request == NO_ID ? NO_LABEL : (SegmentLabel){request, CERTAINTY_SURE, false};
}

Labelling labelling_find(const Evidence *evidence, const Segments *segments)
{
    const uint32_t objects = objects_count(evidence->objects),
                   exchanges = exchanges_count(evidence->exchanges);
    Labelling labelling = {.segments = g_new(SegmentLabel, segments->count),
                           .exchanges = g_new(SegmentLabel, exchanges),
                           .doubts = g_new0(RequestDoubts, evidence->request_count),
                           .orders = g_new0(uint8_t, objects),
                           .shared = ARRAY_OF(SharedWork)};
    g_autofree SegmentLabel *forward = g_new(SegmentLabel, segments->count);
    g_autofree SegmentLabel *backward = g_new(SegmentLabel, segments->count);
    g_autofree QueueFit *queues = g_new0(QueueFit, objects);
    g_autoptr(GArray) overtaken = ARRAY_OF(SegmentId);
    Propagation state = {evidence, segments, &labelling, forward, backward, queues, overtaken};
    choose_orders(&state);
    doubt_overtaken(&state);
    locked_jobs_raise_doubts(segments->jobs, evidence, labelling.doubts);
    settle_segments(&state);
    for (ExchangeId id = 0; id < exchanges; id++)
        labelling.exchanges[id] = settle_exchange(&state, id);
    undecided_settle(&labelling, evidence, segments);
    batch_jobs_share(&labelling, evidence, segments);
    mailboxes_share(&labelling, evidence, segments);
    return labelling;
}

void labelling_clear(Labelling *labelling)
{
    g_free(labelling->segments);
    g_free(labelling->exchanges);
    g_free(labelling->doubts);
    g_free(labelling->orders);
    g_array_unref(labelling->shared);
}
