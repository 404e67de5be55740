#include "graphsh/model/descent.h"

static bool is_late(const Graph *graph, InvocationId above, InvocationId id, const Bitset *early)
{
    return graph_holds(graph, above) && above > id && !bitset_has(early, above);
}

void descent_visit_early(const Graph *graph, InvocationId id, Bitset *early, DescentVisitor *visit,
                         void *data)
{
    g_autoptr(GArray) chain = ARRAY_OF(InvocationId);
    InvocationId above = graph_step_up(graph, id);
    for (; is_late(graph, above, id, early); above = graph_step_up(graph, above))
        g_array_append_val(chain, above);
    for (guint i = chain->len; i-- > 0;) {
        const InvocationId below = g_array_index(chain, InvocationId, i);
        visit(data, below, above);
        bitset_add(early, below);
        above = below;
    }
}

static inline void inherit(void *reached, InvocationId id, InvocationId above)
{
    if (above != NO_ID && bitset_has(reached, above))
        bitset_add(reached, id);
}

void graph_reach_below(const Graph *graph, Bitset *reached)
{
    if (bitset_next(reached, 0) != NO_ID)
        graph_descend(graph, inherit, reached);
}

void graph_reach_above(const Graph *graph, Bitset *reached)
{
    g_autoptr(Bitset) bottoms = bitset_copy(reached);
    BITSET_FOR_EACH(bottom, bottoms)
        for (InvocationId id = graph_step_up(graph, bottom);
             graph_holds(graph, id) && !bitset_has(reached, id); id = graph_step_up(graph, id))
            bitset_add(reached, id);
}
