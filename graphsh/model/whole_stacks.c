#include "graphsh/model/whole_stacks.h"

#include "graphsh/model/descent.h"

/* The members among `tops`, and all that is present below them. */
static Bitset *find_below(const Graph *graph, const Bitset *tops)
{
    Bitset *below = bitset_copy(tops);
    bitset_intersect(below, graph->members);
    graph_reach_below(graph, below);
    return below;
}

/* Those of `bottoms` that are present, and all that is present above them. */
static Bitset *find_above(const Graph *graph, const Bitset *bottoms)
{
    Bitset *above = bitset_copy(graph->members);
    bitset_unite(above, graph->hidden);
    bitset_intersect(above, bottoms);
    graph_reach_above(graph, above);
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
    g_autoptr(Bitset) others = bitset_copy(graph->hidden);
    bitset_unite(others, lost);
    bitset_subtract(others, ended);
    BITSET_FOR_EACH(id, others)
        if (tree_ends_stack(graph->tree, id))
            bitset_add(staying, id);
    g_autoptr(Bitset) needed = find_above(graph, staying);
    bitset_subtract(lost, needed);
    bitset_subtract(graph->members, lost);
    bitset_subtract(graph->hidden, lost);
}
