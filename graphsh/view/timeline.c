#include "graphsh/view/timeline.h"

#include "common/order.h"

#include <stdlib.h>

static int compare_to_step(const void *id, const void *step)
{
    InvocationId a = *(const InvocationId *)id, b = ((const LaneStep *)step)->id;
    return COMPARE(a, b);
}

StepId timeline_find_step(const Timeline *timeline, InvocationId id)
{
    if (timeline->steps->len == 0)
        return NO_ID;
    const LaneStep *steps = timeline_step(timeline, 0);
    const LaneStep *found =
        bsearch(&id, steps, timeline->steps->len, sizeof(LaneStep), compare_to_step);
    return found ? (StepId)(found - steps) : NO_ID;
}

/* Adds the lane if there is none. */
static LaneId find_lane(Timeline *timeline, TreeThreadId thread, Opening opening, bool is_unpaired)
{
    for (LaneId id = 0; id < timeline->lanes->len; id++)
        if (timeline_lane(timeline, id)->thread == thread &&
            timeline_lane(timeline, id)->opening == opening &&
            timeline_lane(timeline, id)->is_unpaired == is_unpaired)
            return id;
    ViewLane lane = {thread, opening, is_unpaired, ARRAY_OF(StepId)};
    return g_array_append_val(timeline->lanes, lane)->len - 1;
}

static bool takes_effect_on_return(Role role)
{
    return role_takes_lock(role) || role == ROLE_COND_WAIT || role == ROLE_SEM_WAIT ||
           role == ROLE_BARRIER || role == ROLE_FUTEX_WAIT || role == ROLE_THREAD_JOIN ||
           role == ROLE_WAIT_CHILD || role == ROLE_ACCEPT || role == ROLE_RECEIVE ||
           role == ROLE_POLL;
}

/* A frame is first seen on the stack of the call or sample that is numbered next. A text file has
 * no times. */
static uint64_t time_of(const CallTree *tree, InvocationId id)
{
    if (!tree_thread(tree, tree_thread_of(tree, id))->trace)
        return 0;
    InvocationId seen = id;
    while (tree_call_of(tree, seen) == NO_ID && !tree_first_sample_ns(tree, seen) &&
           seen + 1 < tree_summary(tree)->invocations && tree_parent_of(tree, seen + 1) == seen)
        seen++;
    if (tree_call_of(tree, seen) == NO_ID)
        return tree_first_sample_ns(tree, seen);
    TreeCall call = tree_call(tree, seen);
    return seen == id && takes_effect_on_return(call.role) ? call.end_ns : call.start_ns;
}

static LaneStep new_step(InvocationId id, StepKind kind, LaneId lane)
{
    return (LaneStep){.id = id,
                      .kind = kind,
                      .lane = lane,
                      .caller = NO_ID,
                      .cause = NO_ID,
                      .partner = NO_ID,
                      .asked = NO_ID,
                      .reader = NO_ID,
                      .elsewhere = NO_ID,
                      .origin = NO_ID,
                      .woken = NO_ID,
                      .hold = NO_ID,
                      .held_to = NO_ID,
                      .times = 1};
}

/* The invocations that have callees outside the graph. */
static Bitset *find_partial(const Graph *graph)
{
    Bitset *partial = bitset_new(graph->members->size);
    if (tree_summary(graph->tree)->probed_calls == 0)
        return partial;
    for (InvocationId id = partial->size; id-- > 0;) {
        const InvocationId parent = tree_parent_of(graph->tree, id);
        if (parent != NO_ID && (bitset_has(partial, id) ||
                                !(bitset_has(graph->members, id) || bitset_has(graph->hidden, id))))
            bitset_add(partial, parent);
    }
    return partial;
}

/* A watched call that did other work too may have begun long before the page does. */
static bool is_only_caller(const Timeline *timeline, const LaneStep *step)
{
    const Role role = tree_role_of(timeline->tree, step->id);
    return !tree_is_boundary(timeline->tree, step->id) || role == ROLE_THREAD_START ||
           step->is_partial || (role == ROLE_FUNCTION && timeline->watches_many);
}

static void add_member(Timeline *timeline, const Graph *graph, InvocationId id, LaneId lane,
                       const Bitset *partial)
{
    LaneStep step = new_step(id, STEP_EVENT, lane);
    step.is_partial = bitset_has(partial, id) && tree_is_probed(graph->tree, id);
    InvocationId above = tree_parent_of(graph->tree, id);
    while (above != NO_ID && bitset_has(graph->hidden, above))
        above = tree_parent_of(graph->tree, above);
    step.caller = timeline_find_step(timeline, above);
    if (step.caller != NO_ID && is_only_caller(timeline, timeline_step(timeline, step.caller)))
        timeline_step(timeline, step.caller)->kind = STEP_FRAME;

    step.hold = holds_begun_by(timeline->holds, id);
    HoldId ended = holds_ended_by(timeline->holds, id);
    if (ended != NO_ID && tree_role_of(graph->tree, id) == ROLE_UNLOCK) {
        StepId begun = timeline_find_step(timeline, holds_get(timeline->holds, ended).acquire);
        if (begun != NO_ID && timeline_step(timeline, begun)->lane == lane)
            step.kind = STEP_RELEASE;
    }
    g_array_append_val(timeline->steps, step);
}

static void add_members(Timeline *timeline, const Graph *graph)
{
    g_autoptr(Bitset) chosen = timeline_choose_threads(timeline, graph);
    g_autoptr(Bitset) partial = find_partial(graph);
    BITSET_FOR_EACH(id, graph->members) {
        TreeThreadId thread = tree_thread_of(graph->tree, id);
        if (!bitset_has(chosen, thread))
            continue;
        if (timeline->steps->len == TIMELINE_MAX_MEMBERS)
            timeline->members_left_out++;
        else
            add_member(timeline, graph, id, find_lane(timeline, thread, OPENED_UNSEEN, false),
                       partial);
    }
}

static void add_links(Timeline *timeline, const Graph *graph)
{
    g_autoptr(Forest) forest = forest_new(graph);
    /* A hidden effect hands its link to all of its callees; the first one gets the arrow. */
    g_autofree StepId *last_causes = g_new(StepId, timeline->lanes->len + 1);
    for (LaneId lane = 0; lane < timeline->lanes->len; lane++)
        last_causes[lane] = NO_ID;
    BITSET_FOR_EACH(id, graph->members) {
        uint32_t edge = forest_edge(forest, id);
        if (!(edge & EDGE_LINK) || forest_caller(forest, id) == NO_ID)
            continue;
        StepId from = timeline_find_step(timeline, forest_caller(forest, id)),
               to = timeline_find_step(timeline, id);
        if (from == NO_ID) {
            if (to != NO_ID && graph_link(graph, id))
                timeline_step(timeline, to)->origin =
                    tree_thread_of(graph->tree, forest_caller(forest, id));
            continue;
        }
        LaneStep *cause = timeline_step(timeline, from);
        if (to == NO_ID) {
            cause->elsewhere = tree_thread_of(graph->tree, id);
            continue;
        }
        LaneStep *effect = timeline_step(timeline, to);
        if (!graph_link(graph, id) && last_causes[effect->lane] == from)
            continue;
        last_causes[effect->lane] = effect->cause = from;
        effect->is_inferred = (edge & EDGE_INFERRED) != 0;
        cause->is_cause = true;
        cause->kind = effect->kind = STEP_EVENT;
    }
}

static void add_other_wakings(Timeline *timeline, const Graph *graph)
{
    const Causes *causes = context_causes(timeline->context);
    const Bitset *effects = causes_effects(causes);
    BITSET_FOR_EACH(id, effects) {
        Cause cause = causes_find(causes, id);
        bool wakes =
            cause.kind == CAUSE_SIGNAL || cause.kind == CAUSE_POST || cause.kind == CAUSE_FUTEX;
        if (!wakes || cause.inferred || bitset_has(graph->members, id) ||
            !bitset_has(graph->members, cause.cause))
            continue;
        StepId waker = timeline_find_step(timeline, cause.cause);
        if (waker != NO_ID && timeline_step(timeline, waker)->woken == NO_ID)
            timeline_step(timeline, waker)->woken = tree_thread_of(graph->tree, id);
    }
}

/* A read has one link, but may have taken the bytes of several writes. */
static void add_further_writes(Timeline *timeline, StepId reader)
{
    const LaneStep *step = timeline_step(timeline, reader);
    if (step->cause == NO_ID || tree_role_of(timeline->tree, step->id) != ROLE_RECEIVE)
        return;
    uint32_t count = 0;
    const Delivery *deliveries =
        channels_deliveries(context_channels(timeline->context), step->id, &count);
    for (uint32_t i = 0; i < count; i++) {
        StepId write = timeline_find_step(timeline, deliveries[i].write);
        if (write == NO_ID || write == step->cause)
            continue;
        timeline_step(timeline, write)->reader = reader;
        timeline_step(timeline, write)->is_cause = true;
    }
}

static StepId find_asking_step(const Timeline *timeline, InvocationId call)
{
    if (!timeline_is_on_socket(timeline, call))
        return NO_ID;
    const Exchanges *exchanges = context_exchanges(timeline->context);
    uint32_t count = 0;
    const ExchangeShare *parts = exchanges_shares(exchanges, call, &count);
    for (uint32_t i = 0; i < count; i++) {
        const InvocationId first = exchanges_get(exchanges, parts[i].exchange)->call.first;
        const StepId step = parts[i].is_reply ? timeline_find_step(timeline, first) : NO_ID;
        if (step != NO_ID && first != call)
            return step;
    }
    return NO_ID;
}

static void list_events(Timeline *timeline)
{
    for (StepId id = 0; id < timeline->steps->len; id++) {
        LaneStep *step = timeline_step(timeline, id);
        if (step->kind != STEP_EVENT)
            continue;
        add_further_writes(timeline, id);
        step->asked = find_asking_step(timeline, step->id);
        const uint64_t own_ns = time_of(timeline->tree, step->id);
        const uint64_t awaited_ns = timeline_awaited_from_ns(timeline, id);
        step->time_ns = MAX(own_ns, awaited_ns);
        g_array_append_val(timeline_lane(timeline, step->lane)->events, id);
    }
}

static bool is_within(const Timeline *timeline, const LaneStep *step, const Hold *hold)
{
    if (hold->release == NO_ID || tree_thread_of(timeline->tree, hold->release) != hold->thread)
        return step->time_ns <= hold->end_ns;
    /* A condition wait is placed at its return, long after the hold that it ended. */
    return step->id < hold->release ||
           (step->id == hold->release && tree_role_of(timeline->tree, step->id) == ROLE_UNLOCK);
}

static void find_ends_of_holds(Timeline *timeline, const ViewLane *lane)
{
    const StepId *events = (const StepId *)lane->events->data;
    g_autofree uint32_t *ending = g_new0(uint32_t, lane->events->len + 1);
    for (guint i = 0, open = 0; i < lane->events->len; open -= ending[i++]) {
        LaneStep *step = timeline_step(timeline, events[i]);
        step->holds_open = open;
        if (step->hold == NO_ID)
            continue;
        const Hold hold = holds_get(timeline->holds, step->hold);
        guint last = i;
        for (guint beyond = lane->events->len; last + 1 < beyond;) {
            guint middle = (last + beyond) / 2;
            if (is_within(timeline, timeline_step(timeline, events[middle]), &hold))
                last = middle;
            else
                beyond = middle;
        }
        step->held_to = events[last];
        open++;
        ending[last]++;
    }
}

bool timeline_is_on_socket(const Timeline *timeline, InvocationId call)
{
    EndId end = channels_end_of(context_channels(timeline->context), call);
    ChannelKind kind =
        end == NO_ID ? CHANNEL_OTHER : channels_end(context_channels(timeline->context), end)->kind;
    return kind == CHANNEL_TCP || kind == CHANNEL_UDP || kind == CHANNEL_UNIX_STREAM ||
           kind == CHANNEL_UNIX_DATAGRAM || kind == CHANNEL_SOCKET;
}

const char *timeline_operation(const Timeline *timeline, InvocationId call)
{
    if (!timeline->shares || tree_call_of(timeline->tree, call) == NO_ID)
        return NULL;
    const Exchanges *exchanges = context_exchanges(timeline->context);
    uint32_t count = 0;
    const ExchangeShare *parts = exchanges_shares(exchanges, call, &count);
    if (count != 1 || parts[0].exchange == timeline->shares->request->exchange)
        return NULL;
    const Exchange *exchange = exchanges_get(exchanges, parts[0].exchange);
    return exchange->call.first == call ? exchange->operation : NULL;
}

/* An inferred hand-off in memory may begin or end at any call, also at one on a socket. */
bool timeline_is_message(const Timeline *timeline, StepId from, StepId to)
{
    const LaneStep *source = timeline_step(timeline, from), *target = timeline_step(timeline, to);
    if (source->kind == STEP_OUTSIDE || target->kind == STEP_OUTSIDE)
        return true;
    uint32_t count = 0;
    const Delivery *deliveries =
        channels_deliveries(context_channels(timeline->context), target->id, &count);
    for (uint32_t i = 0; i < count; i++)
        if (deliveries[i].write == source->id && deliveries[i].read == target->id)
            return timeline_is_on_socket(timeline, target->id);
    return false;
}

/* If the step is a message to or from a program that was not traced, adds the other end. */
static void add_outside_step(Timeline *timeline, StepId partner)
{
    const Channels *channels = context_channels(timeline->context);
    LaneStep *traced = timeline_step(timeline, partner);
    TreeCall call = tree_call(timeline->tree, traced->id);
    /* A read may also begin a hand-off, and a write may begin or end one. */
    bool is_taken = call.role == ROLE_SEND ? traced->elsewhere != NO_ID || traced->reader != NO_ID
                                           : traced->cause != NO_ID || traced->origin != NO_ID;
    if (!call_moves_bytes(&call) || !timeline_is_on_socket(timeline, traced->id) || is_taken)
        return;
    const End *end = channels_end(channels, channels_end_of(channels, traced->id));
    if (end->peer != NO_ID || timeline_is_anothers(timeline, traced->id))
        return;
    const bool is_client =
        timeline->shares && timeline->shares->request->root == NO_ID &&
        channels_end_of(channels, traced->id) == timeline->shares->request->connection;
    const Opening opening = is_client ? OPENED_BY_ACCEPT : end->opening;
    LaneStep step =
        new_step(traced->id, STEP_OUTSIDE,
                 find_lane(timeline, NO_ID, opening, end->translation == TRANSLATION_UNDECIDED));
    step.partner = partner;
    traced->partner = timeline->steps->len;
    if (call.role == ROLE_SEND) {
        step.cause = partner;
        traced->is_cause = true;
    } else {
        traced->cause = timeline->steps->len;
        step.is_cause = true;
    }
    g_array_append_val(timeline->steps, step);
}

/* A call is stamped a little before or after it acts, so a cause goes first whatever the times. */
static bool comes_before(const LaneStep *a, const LaneStep *b, const Bitset *done)
{
    bool a_waits = a->cause != NO_ID && !bitset_has(done, a->cause);
    bool b_waits = b->cause != NO_ID && !bitset_has(done, b->cause);
    if (a_waits != b_waits)
        return b_waits;
    return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->id < b->id;
}

static void merge_lanes(Timeline *timeline)
{
    g_autoptr(Bitset) done = bitset_new(timeline->steps->len);
    guint next[TIMELINE_MAX_THREADS] = {0}, threads = timeline->lanes->len;
    for (;;) {
        StepId best = NO_ID;
        for (LaneId lane = 0; lane < threads; lane++) {
            const GArray *events = timeline_lane(timeline, lane)->events;
            StepId id =
                next[lane] < events->len ? g_array_index(events, StepId, next[lane]) : NO_ID;
            if (id != NO_ID && (best == NO_ID || comes_before(timeline_step(timeline, id),
                                                              timeline_step(timeline, best), done)))
                best = id;
        }
        if (best == NO_ID)
            return;
        next[timeline_step(timeline, best)->lane]++;
        bitset_add(done, best);
        if (timeline_step(timeline, best)->is_folded)
            continue;
        g_array_append_val(timeline->order, best);
        add_outside_step(timeline, best);
    }
}

Timeline timeline_find(const Graph *graph, Context *context, const TimeShares *shares)
{
    Timeline timeline = {
        .tree = graph->tree,
        .context = context,
        .objects = context_objects(context),
        .holds = context_holds(context),
        .shares = shares,
        .long_steps = ARRAY_OF(LongStep),
        .steps = ARRAY_OF(LaneStep),
        .lanes = ARRAY_OF(ViewLane),
        .runs = ARRAY_OF(StepRun),
        .order = ARRAY_OF(StepId),
        .watches_many = durations_are_of_many_functions(graph->tree, NULL),
    };
    add_members(&timeline, graph);
    add_links(&timeline, graph);
    add_other_wakings(&timeline, graph);
    timeline_find_long_steps(&timeline);
    list_events(&timeline);
    for (LaneId lane = 0; lane < timeline.lanes->len; lane++)
        find_ends_of_holds(&timeline, timeline_lane(&timeline, lane));
    timeline_fold(&timeline);
    timeline_settle_long_steps(&timeline);
    merge_lanes(&timeline);
    return timeline;
}

void timeline_clear(Timeline *timeline)
{
    for (LaneId lane = 0; lane < timeline->lanes->len; lane++)
        g_array_unref(timeline_lane(timeline, lane)->events);
    g_array_unref(timeline->long_steps);
    g_array_unref(timeline->steps);
    g_array_unref(timeline->lanes);
    g_array_unref(timeline->runs);
    g_array_unref(timeline->order);
}
