#include "graphsh/model/frozen_graph.h"

#include <string.h>

struct FrozenGraph {
    Graph graph; /* its bitsets and its arrays are counted references */
};

static Bitset *freeze_set(const Bitset *set, Bitset *likely)
{
    if (likely && bitset_equal(set, likely))
        return g_rc_box_acquire(likely);
    return (Bitset *)g_rc_box_dup(bitset_bytes(set), set);
}

static GArray *freeze_links(GArray *links, GArray *likely)
{
    if (likely && likely->len == links->len &&
        (links->len == 0 || memcmp(links->data, likely->data, links->len * sizeof(Link)) == 0))
        return g_array_ref(likely);
    return g_array_copy(links);
}

static GBytes *freeze_levels(GBytes *levels, GBytes *likely)
{
    if (!levels)
        return NULL;
    return g_bytes_ref(likely && (likely == levels || g_bytes_equal(likely, levels)) ? likely
                                                                                     : levels);
}

FrozenGraph *graph_freeze(const Graph *graph, const FrozenGraph *earlier)
{
    const Graph old = earlier ? earlier->graph : (Graph){0};
    FrozenGraph *frozen = g_new0(FrozenGraph, 1);
    Graph *copy = &frozen->graph;
    copy->tree = graph->tree;
    copy->members = freeze_set(graph->members, old.members);
    copy->hidden = freeze_set(graph->hidden, old.hidden);
    /* In a new variable both are mostly empty. */
    copy->linked = freeze_set(graph->linked, earlier ? old.linked : copy->hidden);
    copy->links = freeze_links(graph->links, old.links);
    copy->levels = freeze_levels(graph->levels, old.levels);
    graph_inherit_caveats(copy, graph);
    return frozen;
}

Graph *frozen_graph_thaw(const FrozenGraph *frozen)
{
    return graph_copy(&frozen->graph);
}

void frozen_graph_free(FrozenGraph *frozen)
{
    if (!frozen)
        return;
    g_rc_box_release(frozen->graph.members);
    g_rc_box_release(frozen->graph.hidden);
    g_rc_box_release(frozen->graph.linked);
    g_array_unref(frozen->graph.links);
    g_bytes_unref(frozen->graph.levels);
    g_free(frozen);
}

bool frozen_graph_is_same(const FrozenGraph *a, const FrozenGraph *b)
{
    if (!a || !b)
        return a == b;
    return a->graph.members == b->graph.members && a->graph.hidden == b->graph.hidden &&
           a->graph.links == b->graph.links && a->graph.levels == b->graph.levels &&
           a->graph.unwatched == b->graph.unwatched && a->graph.unmatched == b->graph.unmatched;
}

uint32_t frozen_graph_count(const FrozenGraph *frozen)
{
    return bitset_count(frozen->graph.members);
}
