#include "graphsh/locks/digraph.h"

#include "trace/vocabulary.h"

Digraph *digraph_new(uint32_t nodes, const GArray *arcs)
{
    Digraph *graph = g_new(Digraph, 1);
    *graph = (Digraph){nodes, g_new0(uint32_t, nodes + 1), g_new(uint32_t, arcs->len + 1)};
    for (guint i = 0; i < arcs->len; i++)
        graph->starts[g_array_index(arcs, Arc, i).from]++;
    for (uint32_t node = 0; node < nodes; node++)
        graph->starts[node + 1] += graph->starts[node];
    for (guint i = arcs->len; i-- > 0;) {
        const Arc arc = g_array_index(arcs, Arc, i);
        graph->targets[--graph->starts[arc.from]] = arc.to;
    }
    return graph;
}

void digraph_free(Digraph *graph)
{
    g_free(graph->starts);
    g_free(graph->targets);
    g_free(graph);
}

typedef struct {
    uint32_t node, next; /* the next of its targets */
    uint32_t rank;       /* its position on Tarjan's stack */
} DfsFrame;

/* Tarjan's algorithm. */
typedef struct {
    const Digraph *graph;
    uint32_t *components;
    uint32_t *lowest; /* by node: 1 + the lowest rank that it is known to lead to; 0 if unvisited */
    GArray *path, *unsettled;
} Tarjan;

static void enter(Tarjan *walk, uint32_t node)
{
    const DfsFrame visit = {node, walk->graph->starts[node], walk->unsettled->len};
    g_array_append_val(walk->path, visit);
    walk->lowest[node] = g_array_append_val(walk->unsettled, node)->len;
}

static void leave(Tarjan *walk, DfsFrame visit)
{
    g_array_set_size(walk->path, walk->path->len - 1);
    if (walk->lowest[visit.node] <= visit.rank)
        return;
    for (guint i = visit.rank; i < walk->unsettled->len; i++) {
        const uint32_t node = g_array_index(walk->unsettled, uint32_t, i);
        walk->components[node] = visit.node;
        walk->lowest[node] = NO_ID;
    }
    g_array_set_size(walk->unsettled, visit.rank);
}

static void step(Tarjan *walk)
{
    DfsFrame *visit = &g_array_index(walk->path, DfsFrame, walk->path->len - 1);
    if (visit->next == walk->graph->starts[visit->node + 1]) {
        leave(walk, *visit);
        return;
    }
    const uint32_t target = walk->graph->targets[visit->next];
    if (walk->lowest[target] == 0) {
        enter(walk, target);
        return;
    }
    walk->lowest[visit->node] = MIN(walk->lowest[visit->node], walk->lowest[target]);
    visit->next++;
}

uint32_t *digraph_components(const Digraph *graph)
{
    g_autofree uint32_t *lowest = g_new0(uint32_t, graph->nodes + 1);
    g_autoptr(GArray) path = g_array_new(false, false, sizeof(DfsFrame));
    g_autoptr(GArray) unsettled = g_array_new(false, false, sizeof(uint32_t));
    Tarjan walk = {graph, g_new0(uint32_t, graph->nodes + 1), lowest, path, unsettled};
    for (uint32_t node = 0; node < graph->nodes; node++) {
        if (lowest[node] == 0)
            enter(&walk, node);
        while (path->len > 0)
            step(&walk);
    }
    return walk.components;
}
