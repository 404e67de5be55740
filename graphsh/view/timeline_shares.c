/* Ties the long shares of a request's latency to the steps of its timeline. */
#include "common/order.h"
#include "graphsh/requests/call_states.h"
#include "graphsh/view/timeline.h"

#include "graphsh/model/descent.h"

enum { NAMED_CALLERS = 4 };

/* With the nearest of its callers that have names. */
static void add_call(Graph *graph, InvocationId id)
{
    const CallTree *tree = graph->tree;
    InvocationId caller = tree_parent_of(tree, id);
    for (int named = 0; caller != NO_ID && !graph_holds(graph, caller);
         caller = tree_parent_of(tree, caller)) {
        const bool is_shown =
            named < NAMED_CALLERS &&
            function_has_name(tree_function(tree, tree_function_of(tree, caller)));
        bitset_add(is_shown ? graph->members : graph->hidden, caller);
        named += is_shown;
    }
    bitset_remove(graph->hidden, id);
    bitset_add(graph->members, id);
}

static void add_link(Graph *graph, GArray *links, Link link)
{
    FOR_EACH(Link, other, links)
        if (other->effect == link.effect)
            return;
    add_call(graph, link.cause);
    add_call(graph, link.effect);
    g_array_append_val(links, link);
}

/* The wait that a share's thread ended when the critical path next left it, or NO_ID. */
static InvocationId find_woken_wait(const TimeShares *shares, const TimeShare *share)
{
    const CallTree *tree = shares->context->tree;
    const TreeThreadId thread = tree_thread_of(tree, share->step.call);
    InvocationId waits[] = {NO_ID, share->step.waiter};
    FOR_EACH(CriticalStep, step, shares->path)
        if (waits[0] == NO_ID && step->start_ns >= share->step.end_ns &&
            tree_thread_of(tree, step->call) != thread)
            waits[0] = step->call;
    for (size_t i = 0; i < G_N_ELEMENTS(waits); i++) {
        const InvocationId wake = waits[i] == NO_ID ? NO_ID : call_waker(shares->context, waits[i]);
        if (wake != NO_ID && tree_thread_of(tree, wake) == thread)
            return waits[i];
    }
    return NO_ID;
}

static int compare_effects(const void *left, const void *right)
{
    return COMPARE(((const Link *)left)->effect, ((const Link *)right)->effect);
}

Graph *timeline_complete_graph(const Graph *graph, const TimeShares *shares)
{
    const CallTree *tree = graph->tree;
    Graph *whole = graph_copy(graph);
    g_autoptr(Bitset) joined = bitset_new(tree_summary(tree)->threads);
    FOR_EACH(TimeShare, share, shares->long_shares) {
        if (!graph_holds(graph, share->first_call))
            bitset_add(joined, tree_thread_of(tree, share->first_call));
        add_call(whole, share->first_call);
    }
    g_autoptr(GArray) links = ARRAY_OF(Link);
    FOR_EACH(TimeShare, share, shares->long_shares) {
        if (!time_shares_is_elsewhere(shares, share))
            continue;
        add_call(whole, share->step.waiter);
        const InvocationId wait = find_woken_wait(shares, share);
        if (wait != NO_ID &&
            (graph_holds(whole, wait) || bitset_has(joined, tree_thread_of(tree, wait))))
            add_link(whole, links, (Link){wait, call_waker(shares->context, wait), LINK_RECORDED});
    }
    FOR_EACH(CriticalStep, step, shares->path) {
        if (step->cause == NO_ID ||
            !(bitset_has(joined, tree_thread_of(tree, step->cause)) ||
              bitset_has(joined, tree_thread_of(tree, step->call))) ||
            (graph_holds(graph, step->cause) && graph_holds(graph, step->call)))
            continue;
        const Cause cause = causes_find(context_causes(shares->context), step->call);
        const bool is_observed = cause.cause == step->cause && !cause.inferred;
        add_link(whole, links,
                 (Link){step->call, step->cause, is_observed ? LINK_RECORDED : LINK_INFERRED});
    }
    g_array_sort(links, compare_effects);
    graph_add_links(whole, links);
    return whole;
}

/* Most of the time on the way to a call may have passed before the lane's earlier steps. */
static StepId first_step_after(const Timeline *timeline, StepId id, uint64_t time_ns)
{
    const LaneId lane = timeline_step(timeline, id)->lane;
    for (StepId earlier = id; earlier-- > 0;) {
        const LaneStep *step = timeline_step(timeline, earlier);
        if (step->lane != lane || step->kind != STEP_EVENT ||
            tree_call_of(timeline->tree, step->id) == NO_ID)
            continue;
        if (tree_call(timeline->tree, step->id).end_ns < time_ns)
            break;
        id = earlier;
    }
    return id;
}

void timeline_find_long_steps(Timeline *timeline)
{
    if (!timeline->shares)
        return;
    FOR_EACH(TimeShare, share, timeline->shares->long_shares) {
        LongStep found = {share, .step = timeline_find_step(timeline, share->first_call)};
        if (found.step == NO_ID)
            continue;
        if (share->is_before_call && share->calls == 1)
            found.step =
                first_step_after(timeline, found.step, share->start_ns + share->total_ns / 2);
        LaneStep *step = timeline_step(timeline, found.step);
        step->kind = STEP_EVENT;
        step->stands_alone |= share->calls == 1;
        g_array_append_val(timeline->long_steps, found);
    }
}

uint64_t timeline_awaited_from_ns(const Timeline *timeline, StepId id)
{
    uint64_t from_ns = UINT64_MAX;
    FOR_EACH(LongStep, found, timeline->long_steps)
        if (found->step == id && found->share->step.waiter != NO_ID)
            from_ns = MIN(from_ns, found->share->start_ns);
    return from_ns == UINT64_MAX ? 0 : from_ns;
}

static int compare_in_time(const void *left, const void *right)
{
    const LongStep *a = left, *b = right;
    return COMPARE(a->step, b->step)                                     ?:
           COMPARE(b->share->is_before_call, a->share->is_before_call) ?:
           COMPARE(a->share->step.start_ns, b->share->step.start_ns);
}

void timeline_settle_long_steps(Timeline *timeline)
{
    LongStep *all = (LongStep *)timeline->long_steps->data;
    const guint count = timeline->long_steps->len;
    for (guint i = 0; i < count; i++) {
        if (timeline_step(timeline, all[i].step)->is_folded)
            all[i].step = timeline_step(timeline, all[i].step)->folded_into;
        timeline_step(timeline, all[i].step)->long_ns += all[i].share->total_ns;
    }
    g_array_sort(timeline->long_steps, compare_in_time);
    for (guint i = 0; i < count; i++)
        all[i].has_own_row =
            all[i].share->is_before_call || (i + 1 < count && all[i + 1].step == all[i].step);
}

const TimeShare *timeline_own_share(const Timeline *timeline, StepId id)
{
    FOR_EACH(LongStep, found, timeline->long_steps)
        if (found->step == id && !found->has_own_row)
            return found->share;
    return NULL;
}

uint32_t timeline_count_share_rows(const Timeline *timeline, StepId id)
{
    uint32_t rows = 0;
    FOR_EACH(LongStep, found, timeline->long_steps)
        rows += found->step == id && found->has_own_row;
    return rows;
}
