#include "graphsh/model/operators.h"

#include "common/column.h"
#include "graphsh/model/descent.h"

void graph_gain(Graph *graph, const Graph *source, const Bitset *gained)
{
    bitset_unite(graph->members, gained);
    bitset_unite(graph->hidden, source->hidden);
    bitset_subtract(graph->hidden, graph->members);
    graph_add_links(graph, source->links);
    graph_inherit_caveats(graph, source);
}

static Bitset *shared_members(const Graph *graph, const Graph *source)
{
    Bitset *shared = bitset_copy(graph->members);
    bitset_intersect(shared, source->members);
    return shared;
}

typedef struct {
    const Bitset *members;
    Bitset *reached;
    uint32_t *distances; /* of those reached: in members, below the nearest starting point */
    uint32_t steps;
} DownwardSearch;

static inline void spread_down(void *data, InvocationId id, InvocationId above)
{
    DownwardSearch *search = data;
    if (above == NO_ID || !bitset_has(search->reached, above) ||
        search->distances[above] == search->steps || bitset_has(search->reached, id))
        return;
    search->distances[id] = search->distances[above] + bitset_has(search->members, id);
    bitset_add(search->reached, id);
}

static void reach_steps_below(const Graph *graph, Bitset *reached, uint32_t steps)
{
    g_autofree uint32_t *distances = column_new0(uint32_t, reached->size);
    graph_descend(graph, spread_down, &(DownwardSearch){graph->members, reached, distances, steps});
}

/* Reaches a member's caller, and returns it. NO_ID if there is none, or it was reached before. */
static inline InvocationId reach_caller(const Graph *graph, Bitset *reached, InvocationId id)
{
    do {
        id = graph_step_up(graph, id);
        if (!graph_holds(graph, id) || bitset_has(reached, id))
            return NO_ID;
        bitset_add(reached, id);
    } while (!bitset_has(graph->members, id));
    return id;
}

/* Level by level, so that whatever is reached first is reached by the shortest way. */
static void reach_steps_above(const Graph *graph, Bitset *reached, uint32_t steps)
{
    if (steps == 0)
        return;
    g_autoptr(Bitset) bottoms = bitset_copy(reached);
    g_autofree InvocationId *level = column_new(InvocationId, bitset_count(bottoms));
    uint32_t count = 0;
    BITSET_FOR_EACH(id, bottoms) {
        level[count] = reach_caller(graph, reached, id);
        count += level[count] != NO_ID;
    }
    for (uint32_t step = 1; step < steps && count > 0; step++) {
        uint32_t next_count = 0;
        for (uint32_t i = 0; i < count; i++) {
            level[next_count] = reach_caller(graph, reached, level[i]);
            next_count += level[next_count] != NO_ID;
        }
        count = next_count;
    }
}

void graph_extend_forward(Graph *graph, const Graph *source, uint32_t steps)
{
    g_autoptr(Bitset) reached = shared_members(graph, source);
    if (steps == ALL_STEPS)
        graph_reach_below(source, reached);
    else
        reach_steps_below(source, reached, steps);
    bitset_intersect(reached, source->members);
    graph_gain(graph, source, reached);
}

void graph_extend_backward(Graph *graph, const Graph *source, uint32_t steps)
{
    g_autoptr(Bitset) reached = shared_members(graph, source);
    if (steps == ALL_STEPS)
        graph_reach_above(source, reached);
    else
        reach_steps_above(source, reached, steps);
    bitset_intersect(reached, source->members);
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
