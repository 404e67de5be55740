/* Ties the long shares of a request's latency to the steps of its timeline. */
#include "common/order.h"
#include "graphsh/view/timeline.h"

enum { SHOWN_CALLERS = 4 };

static bool is_in_graph(const Graph *graph, InvocationId id)
{
    return bitset_has(graph->members, id) || bitset_has(graph->hidden, id);
}

static void add_call(Graph *graph, InvocationId id)
{
    for (int depth = 0; id != NO_ID && !is_in_graph(graph, id); depth++) {
        bitset_add(depth <= SHOWN_CALLERS ? graph->members : graph->hidden, id);
        id = tree_parent_of(graph->tree, id);
    }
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
        if (!is_in_graph(graph, share->first_call))
            bitset_add(joined, tree_thread_of(tree, share->first_call));
        add_call(whole, share->first_call);
        bitset_remove(whole->hidden, share->first_call);
        bitset_add(whole->members, share->first_call);
    }
    g_autoptr(GArray) links = ARRAY_OF(Link);
    FOR_EACH(CriticalStep, step, shares->path) {
        if (step->cause == NO_ID || !(bitset_has(joined, tree_thread_of(tree, step->cause)) ||
                                      bitset_has(joined, tree_thread_of(tree, step->call))))
            continue;
        const Cause cause = causes_find(context_causes(shares->context), step->call);
        const bool is_observed = cause.cause == step->cause && !cause.inferred;
        const Link link = {step->call, step->cause, is_observed ? LINK_RECORDED : LINK_INFERRED};
        if (links->len > 0 && g_array_index(links, Link, links->len - 1).effect == link.effect)
            continue;
        add_call(whole, link.cause);
        add_call(whole, link.effect);
        g_array_append_val(links, link);
    }
    g_array_sort(links, compare_effects);
    graph_add_links(whole, links);
    return whole;
}

void timeline_find_long_steps(Timeline *timeline)
{
    if (!timeline->shares)
        return;
    FOR_EACH(TimeShare, share, timeline->shares->long_shares) {
        const LongStep found = {share, .step = timeline_find_step(timeline, share->first_call)};
        if (found.step == NO_ID)
            continue;
        LaneStep *step = timeline_step(timeline, found.step);
        step->kind = STEP_EVENT;
        step->stands_alone |= share->calls == 1;
        g_array_append_val(timeline->long_steps, found);
    }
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
