#include "graphsh/model/whole_stacks.h"

#include "graphsh/model/operators.h"

static bool is_present(const Graph *graph, InvocationId id)
{
    return id != NO_ID && (bitset_has(graph->members, id) || bitset_has(graph->hidden, id));
}

static bool ends_stack(const CallTree *tree, InvocationId id)
{
    return tree_is_boundary(tree, id) || tree_is_sampled(tree, id);
}

/* The members among `tops`, and all that is present below them. */
static Bitset *find_below(const Graph *graph, const Bitset *tops)
{
    g_autoptr(Graph) unhidden = graph_copy(graph);
    graph_gain(unhidden, unhidden, graph->hidden);
    g_autoptr(Graph) reached = graph_new(graph->tree);
    bitset_unite(reached->members, tops);
    bitset_intersect(reached->members, graph->members);
    graph_extend_forward(reached, unhidden, ALL_STEPS);
    return bitset_copy(reached->members);
}

/* Those of `bottoms` that are present, and all that is present above them. */
static Bitset *find_above(const Graph *graph, const Bitset *bottoms)
{
    Bitset *above = bitset_new(bottoms->size);
    BITSET_FOR_EACH(bottom, bottoms)
        for (InvocationId id = bottom; is_present(graph, id) && !bitset_has(above, id);
             id = graph_step_up(graph, id))
            bitset_add(above, id);
    return above;
}

void graph_keep_stacks(Graph *graph, const Bitset *through)
{
    g_autoptr(Bitset) below = find_below(graph, through);
    g_autoptr(Bitset) kept = find_above(graph, below);
    bitset_intersect(graph->members, kept);
    bitset_intersect(graph->hidden, kept);
}

void graph_drop_stacks(Graph *graph, const Bitset *through)
{
    g_autoptr(Bitset) below = find_below(graph, through);
    graph_drop_ended(graph, below);
}

void graph_drop_ended(Graph *graph, const Bitset *ended)
{
    g_autoptr(Bitset) lost = find_above(graph, ended);
    g_autoptr(Bitset) staying = bitset_copy(graph->members);
    bitset_subtract(staying, lost);
    for (InvocationId id = 0; id < lost->size; id++)
        if (!bitset_has(ended, id) && ends_stack(graph->tree, id))
            bitset_add(staying, id);
    g_autoptr(Bitset) needed = find_above(graph, staying);
    bitset_subtract(lost, needed);
    bitset_subtract(graph->members, lost);
    bitset_subtract(graph->hidden, lost);
}
