#include "graphsh/requests/undecided.h"

#include "common/order.h"
#include "graphsh/model/bitset.h"

/* A stack is the program's own upkeep if more of its calls than this come when no request is open.
 */
enum { CALLS_PER_STRAY = 8 };
/* How many of the requests read before a call are tried as its parent. */
enum { MAX_CANDIDATES = 256 };

/* A call to another server, or a segment with a watched function. */
typedef struct {
    SegmentLabel *label;
    ExchangeId exchange; /* or NO_ID */
    InvocationId call;
    ProcessNumber process;
    uint64_t start_ns, end_ns;
    RequestId answered; /* the one request that its thread went straight on to answer, or NO_ID */
    bool is_own_answer; /* it did so from where threads answer for their own work */
} WorkItem;

typedef struct {
    const Evidence *evidence;
    Labelling *labelling;
    RequestDoubt doubt;
    uint32_t *counts; /* by request: its items */
    /* By process: the trace shows no request with two items, and has no more items than requests.
     */
    bool *has_one_each;
} Settlement;

static StackNumber stack_of(const Evidence *evidence, InvocationId id)
{
    return evidence->calls->all[thread_calls_find(evidence->calls, id)].stack;
}

static OpenRequests open_during(const Evidence *evidence, const WorkItem *item)
{
    return evidence_open_requests(evidence, item->process, item->start_ns, item->end_ns);
}

static bool is_sure(const WorkItem *item)
{
    return item->label->certainty == CERTAINTY_SURE && !item->label->is_batch;
}

/* Leaves the items that are some request's, and are not known to be any one's. */
static void drop_decided(Settlement *state, GArray *items)
{
    const Evidence *evidence = state->evidence;
    g_autofree int64_t *balance = g_new0(int64_t, evidence->calls->stacks);
    g_autofree uint32_t *totals = g_new0(uint32_t, evidence->processes);
    memset(state->has_one_each, true, evidence->processes);
    FOR_EACH(WorkItem, item, items) {
        const bool is_stray = !is_sure(item) && open_during(evidence, item).count == 0;
        balance[stack_of(evidence, item->call)] += is_stray ? 1 - CALLS_PER_STRAY : 1;
        totals[item->process] += !is_stray;
        if ((is_sure(item) && ++state->counts[item->label->owner] > 1) ||
            totals[item->process] >
                evidence->first_span[item->process + 1] - evidence->first_span[item->process])
            state->has_one_each[item->process] = false;
    }
    guint kept = 0;
    FOR_EACH(WorkItem, item, items) {
        if (is_sure(item))
            continue;
        if (balance[stack_of(evidence, item->call)] >= 0 && open_during(evidence, item).count > 0)
            g_array_index(items, WorkItem, kept++) = *item;
        else if (item->label->certainty == CERTAINTY_GUESS)
            *item->label = NO_LABEL;
    }
    g_array_set_size(items, kept);
}

static bool fits(const Settlement *state, const WorkItem *item, RequestId id)
{
    const Request *request = id == NO_ID ? NULL : &state->evidence->requests[id];
    return request && request->read_ns <= item->start_ns && request->end_ns >= item->end_ns &&
           (state->counts[id] == 0 || !state->has_one_each[item->process]);
}

/* Requests take turns at having items, and a reply tends to follow soon after what it awaited. */
static bool is_likelier(const Settlement *state, RequestId id, RequestId rival)
{
    const Request *requests = state->evidence->requests;
    return (COMPARE(state->counts[id], state->counts[rival])
                ?: COMPARE(requests[id].end_ns, requests[rival].end_ns)) <= 0;
}

/* The likeliest request that fits, or NO_ID. `*is_only` tells whether no other can. */
static RequestId best_candidate(const Settlement *state, const WorkItem *item, bool *is_only)
{
    const Evidence *evidence = state->evidence;
    const uint32_t end = open_during(evidence, item).end;
    RequestId found = NO_ID;
    uint32_t count = 0;
    for (uint32_t at = end; at-- > evidence->first_span[item->process];) {
        const RequestSpan *span = &evidence->spans[at];
        if (evidence->requests[span->latest[0]].end_ns < item->end_ns)
            break;
        if (end - at > MAX_CANDIDATES) {
            count += 2;
            break;
        }
        if (fits(state, item, span->request)) {
            if (found == NO_ID || is_likelier(state, span->request, found))
                found = span->request;
            count++;
        }
    }
    *is_only = count == 1;
    return found;
}

static void give(Settlement *state, const WorkItem *item, RequestId id, Certainty certainty)
{
    *item->label = (SegmentLabel){id, (uint8_t)certainty, false};
    state->counts[id]++;
}

/* Settling one may settle its neighbours, so it goes through them in each direction. */
static void eliminate(Settlement *state, GArray *items)
{
    for (guint i = 0; i < 2 * items->len; i++) {
        const WorkItem *item =
            &g_array_index(items, WorkItem, i < items->len ? i : 2 * items->len - 1 - i);
        if (is_sure(item))
            continue;
        const OpenRequests open = open_during(state->evidence, item);
        bool is_only = open.count == 1;
        const RequestId id = is_only ? open.request : best_candidate(state, item, &is_only);
        if (is_only)
            give(state, item, id, CERTAINTY_SURE);
    }
}

static bool is_undecided(const WorkItem *item)
{
    return !is_sure(item);
}

/* The requests that some chosen item fits. `items` are in order of process and start. */
static Bitset *find_fitting(const Settlement *state, const GArray *items,
                            bool (*is_chosen)(const WorkItem *))
{
    const Evidence *evidence = state->evidence;
    Bitset *fitting = bitset_new(evidence->request_count);
    guint next = items->len;
    for (ProcessNumber process = evidence->processes; process-- > 0;) {
        uint64_t earliest_end_ns = UINT64_MAX;
        while (next > 0 && g_array_index(items, WorkItem, next - 1).process > process)
            next--;
        for (uint32_t at = evidence->first_span[process + 1];
             at-- > evidence->first_span[process];) {
            const RequestSpan *span = &evidence->spans[at];
            for (; next > 0; next--) {
                const WorkItem *item = &g_array_index(items, WorkItem, next - 1);
                if (item->process != process || item->start_ns < span->start_ns)
                    break;
                if (is_chosen(item))
                    earliest_end_ns = MIN(earliest_end_ns, item->end_ns);
            }
            if (earliest_end_ns <= evidence->requests[span->request].end_ns &&
                (state->counts[span->request] == 0 || !state->has_one_each[process]))
                bitset_add(fitting, span->request);
        }
    }
    return fitting;
}

static bool is_left_to_others(const WorkItem *item)
{
    return !is_sure(item) && item->answered == NO_ID;
}

/* A thread that runs a watched function and then writes one reply has answered its own request,
 * unless some other thread has left a reply to be written, and this write may be of such a one. */
static void accept_answered(Settlement *state, const GArray *items)
{
    g_autoptr(Bitset) contested = find_fitting(state, items, is_left_to_others);
    FOR_EACH(WorkItem, item, items)
        if (!is_sure(item) && state->has_one_each[item->process] &&
            fits(state, item, item->answered) &&
            (item->is_own_answer || !bitset_has(contested, item->answered)))
            give(state, item, item->answered, CERTAINTY_SURE);
}

static void raise_doubts(Settlement *state, const GArray *items)
{
    g_autoptr(Bitset) fitting = find_fitting(state, items, is_undecided);
    for (RequestId id = 0; id < state->evidence->request_count; id++)
        if (bitset_has(fitting, id))
            state->labelling->doubts[id] |= request_doubt_bit(state->doubt);
}

/* It goes to the likeliest of the requests that are now in doubt: by its pointers, or else by its
 * edges. If those say nothing, a backend call goes by the order of the replies. */
static void guess_owner(Settlement *state, const WorkItem *item)
{
    const Evidence *evidence = state->evidence;
    const Tie tie = item->exchange == NO_ID ? ties_of_call(evidence->ties, item->call)
                                            : ties_of_exchange(evidence->ties, item->exchange);
    RequestId id = NO_ID;
    for (uint32_t i = 0; i < tie.count && !fits(state, item, id); i++)
        id = evidence->request_of[tie.candidates[i]];
    if (!fits(state, item, id) && !item->label->is_batch)
        id = item->label->owner;
    bool is_only;
    if (!fits(state, item, id))
        id = item->exchange == NO_ID ? NO_ID : best_candidate(state, item, &is_only);
    if (id == NO_ID)
        *item->label = (SegmentLabel){NO_ID, CERTAINTY_GUESS, false};
    else
        give(state, item, id, CERTAINTY_GUESS);
}

static int compare_items(const void *left, const void *right)
{
    const WorkItem *a = left, *b = right;
    return COMPARE(a->process, b->process) ?: COMPARE(a->start_ns, b->start_ns);
}

static int compare_ends(const void *left, const void *right)
{
    const WorkItem *a = left, *b = right;
    return COMPARE(a->end_ns, b->end_ns);
}

static void settle_items(Labelling *labelling, const Evidence *evidence, GArray *items,
                         RequestDoubt doubt)
{
    if (items->len == 0)
        return;
    g_autofree uint32_t *counts = g_new0(uint32_t, evidence->request_count);
    g_autofree bool *has_one_each = g_new(bool, evidence->processes);
    Settlement state = {evidence, labelling, doubt, counts, has_one_each};
    drop_decided(&state, items);
    g_array_sort(items, compare_items);
    accept_answered(&state, items);
    eliminate(&state, items);
    raise_doubts(&state, items);
    g_array_sort(items, compare_ends);
    FOR_EACH(WorkItem, item, items)
        if (!is_sure(item))
            guess_owner(&state, item);
}

static void add_item(GArray *items, const Evidence *evidence, SegmentLabel *label,
                     ExchangeId exchange, InvocationId first, InvocationId last,
                     const Segment *answer)
{
    const ProcessNumber process = evidence_process_of(evidence, first);
    if (evidence->first_span[process] == evidence->first_span[process + 1]) {
        if (label->certainty == CERTAINTY_GUESS)
            *label = NO_LABEL;
        return;
    }
    const uint64_t start_ns = tree_start_ns(evidence->tree, first);
    const WorkItem item = {label,
                           exchange,
                           first,
                           process,
                           start_ns,
                           last == NO_ID ? start_ns : tree_end_ns(evidence->tree, last),
                           answer ? evidence->request_of[answer->exchange] : NO_ID,
                           answer && answer->is_own_answer};
    g_array_append_val(items, item);
}

/* The segment in which a segment's thread goes on to write a reply, if it moves no other request's
 * bytes before it turns to other work; else NULL. */
static const Segment *find_answer(const Evidence *evidence, const Segments *segments, SegmentId id)
{
    const Segment *answer = NULL;
    while (++id < segments->count && segments->all[id].continues &&
           segments->all[id].watched == NO_ID) {
        const Segment *next = &segments->all[id];
        if (next->exchange == NO_ID)
            continue;
        const RequestId request = evidence->request_of[next->exchange];
        if (next->sharers > 1 ||
            (request != NO_ID && answer && request != evidence->request_of[answer->exchange]))
            return NULL;
        if (request != NO_ID)
            answer = next;
    }
    return answer;
}

void undecided_settle(Labelling *labelling, const Evidence *evidence, const Segments *segments)
{
    g_autoptr(GArray) items = ARRAY_OF(WorkItem);
    for (ExchangeId id = 0; id < exchanges_count(evidence->exchanges); id++) {
        const Exchange *exchange = exchanges_get(evidence->exchanges, id);
        if (!exchange->is_incoming && evidence->request_of[id] == NO_ID &&
            exchange->call.first != NO_ID)
            add_item(items, evidence, &labelling->exchanges[id], id, exchange->call.first,
                     exchange->reply.first, NULL);
    }
    settle_items(labelling, evidence, items, REQUEST_DOUBT_BACKEND_CALLS);

    g_array_set_size(items, 0);
    for (SegmentId id = 0; id < segments->count; id++) {
        const Segment *segment = &segments->all[id];
        if (segment->watched == NO_ID || segment->around != NO_ID)
            continue;
        if (segment->sharers == 1)
            labelling->segments[id] = labelling->exchanges[segment->exchange];
        if (segment->sharers <= 1)
            add_item(items, evidence, &labelling->segments[id], NO_ID, segment->watched, NO_ID,
                     find_answer(evidence, segments, id));
    }
    settle_items(labelling, evidence, items, REQUEST_DOUBT_WATCHED);
}
