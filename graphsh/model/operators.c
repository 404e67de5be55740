#include "graphsh/model/operators.h"

#include "graphsh/model/forest.h"

void graph_gain(Graph *graph, const Graph *source, const Bitset *gained)
{
    bitset_unite(graph->members, gained);
    bitset_unite(graph->hidden, source->hidden);
    bitset_subtract(graph->hidden, graph->members);
    graph_add_links(graph, source->links);
}

static Bitset *shared_members(const Graph *graph, const Graph *source)
{
    Bitset *shared = bitset_copy(graph->members);
    bitset_intersect(shared, source->members);
    return shared;
}

void graph_extend_forward(Graph *graph, const Graph *source, uint32_t steps)
{
    g_autoptr(Bitset) reached = shared_members(graph, source);
    g_autoptr(Bitset) known = bitset_copy(reached);
    g_autoptr(GArray) chain = g_array_new(false, false, sizeof(InvocationId));
    /* A member's entry is its caller until it is known, and from then on, if it was reached, its
     * distance below the nearest starting point. */
    g_autofree uint32_t *entries = forest_find_callers(source);
    BITSET_FOR_EACH(id, reached)
        entries[id] = 0;

    BITSET_FOR_EACH(member, source->members) {
        /* Callers mostly come first, so the chain is long only below a link to a later cause. */
        guint waiting = 0;
        InvocationId above = member;
        for (; above != NO_ID && !bitset_has(known, above); above = entries[above]) {
            if (waiting == chain->len)
                g_array_set_size(chain, 2 * waiting + 1);
            g_array_index(chain, InvocationId, waiting++) = above;
            bitset_add(known, above);
        }
        while (waiting > 0 && above != NO_ID && bitset_has(reached, above) &&
               entries[above] < steps) {
            InvocationId below = g_array_index(chain, InvocationId, --waiting);
            entries[below] = entries[above] + 1;
            bitset_add(reached, below);
            above = below;
        }
    }
    graph_gain(graph, source, reached);
}

void graph_extend_backward(Graph *graph, const Graph *source, uint32_t steps)
{
    g_autoptr(Bitset) reached = shared_members(graph, source);
    g_autofree InvocationId *callers = forest_find_callers(source);
    g_autofree InvocationId *level = g_new(InvocationId, bitset_count(reached));
    uint32_t count = 0;
    BITSET_FOR_EACH(id, reached)
        level[count++] = id;

    for (uint32_t step = 0; step < steps && count > 0; step++) {
        uint32_t next_count = 0;
        for (uint32_t i = 0; i < count; i++) {
            InvocationId caller = callers[level[i]];
            if (caller != NO_ID && !bitset_has(reached, caller)) {
                bitset_add(reached, caller);
                level[next_count++] = caller;
            }
        }
        count = next_count;
    }
    graph_gain(graph, source, reached);
}

void graph_lose(Graph *graph, const Bitset *lost)
{
    bitset_subtract(graph->members, lost);
}

void graph_keep(Graph *graph, const Bitset *kept)
{
    bitset_intersect(graph->members, kept);
}

void graph_hide(Graph *graph, const Bitset *hidden)
{
    g_autoptr(Bitset) moved = bitset_copy(hidden);
    bitset_intersect(moved, graph->members);
    bitset_unite(graph->hidden, moved);
    bitset_subtract(graph->members, moved);
}

void graph_assign(Graph *graph, const Graph *source)
{
    g_autoptr(Graph) spare = graph_copy(source);
    Graph old = *graph;
    *graph = *spare;
    *spare = old;
}
