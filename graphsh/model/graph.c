#include "graphsh/model/graph.h"

#include "common/column.h"
#include "common/order.h"

#include <stdlib.h>

Graph *graph_new(const CallTree *tree)
{
    uint32_t size = tree_summary(tree)->invocations;
    Graph *graph = g_new(Graph, 1);
    *graph = (Graph){
        .tree = tree,
        .members = bitset_new(size),
        .hidden = bitset_new(size),
        .linked = bitset_new(size),
        .links = ARRAY_OF(Link),
    };
    return graph;
}

Graph *graph_new_whole(const CallTree *tree)
{
    Graph *graph = graph_new(tree);
    bitset_fill(graph->members);
    return graph;
}

Graph *graph_copy(const Graph *graph)
{
    Graph *copy = g_new(Graph, 1);
    *copy = (Graph){
        .tree = graph->tree,
        .members = bitset_copy(graph->members),
        .hidden = bitset_copy(graph->hidden),
        .linked = bitset_copy(graph->linked),
        .links = g_array_copy(graph->links),
        .levels = graph->levels ? g_bytes_ref(graph->levels) : NULL,
        .unwatched = graph->unwatched,
        .unmatched = graph->unmatched,
    };
    return copy;
}

void graph_free(Graph *graph)
{
    if (!graph)
        return;
    g_free(graph->members);
    g_free(graph->hidden);
    g_free(graph->linked);
    g_array_unref(graph->links);
    g_bytes_unref(graph->levels);
    g_free(graph);
}

bool graph_is_whole_tree(const Graph *graph)
{
    return graph->links->len == 0 && bitset_count(graph->members) == graph->members->size;
}

void *graph_new_column(const Graph *graph, size_t element_size)
{
    enum { INVOCATIONS_PER_MEMBER = 1024 };
    void *column = g_malloc0_n(bitset_words(graph->members) * BITSET_WORD_BITS, element_size);
    const uint32_t count = bitset_count(graph->members) + bitset_count(graph->hidden);
    return count < graph->members->size / INVOCATIONS_PER_MEMBER ? column : column_advise(column);
}

static int compare_effects(const void *left, const void *right)
{
    const Link *a = left, *b = right;
    return COMPARE(a->effect, b->effect);
}

static const Link *find_link(const GArray *links, InvocationId effect)
{
    Link key = {.effect = effect};
    return links->len ? bsearch(&key, links->data, links->len, sizeof key, compare_effects) : NULL;
}

const Link *graph_link(const Graph *graph, InvocationId effect)
{
    return bitset_has(graph->linked, effect) ? find_link(graph->links, effect) : NULL;
}

static bool all_causes_precede(const GArray *links)
{
    for (guint i = 0; i < links->len; i++)
        if (g_array_index(links, Link, i).cause >= g_array_index(links, Link, i).effect)
            return false;
    return true;
}

static bool closes_cycle(const Graph *graph, const GArray *accepted, const Link *link)
{
    InvocationId id = link->cause;
    while (id != NO_ID && id != link->effect) {
        const Link *recent = find_link(accepted, id);
        id = recent ? recent->cause : graph_step_up(graph, id);
    }
    return id != NO_ID;
}

uint32_t graph_add_links(Graph *graph, const GArray *links)
{
    /* While every step up leads to a lower id there can be no cycle to look for. */
    bool may_cycle = !all_causes_precede(graph->links) || !all_causes_precede(links);
    g_autoptr(GArray) accepted = ARRAY_OF(Link);
    for (guint i = 0; i < links->len; i++) {
        const Link *link = &g_array_index(links, Link, i);
        if (!bitset_has(graph->linked, link->effect) &&
            !(may_cycle && closes_cycle(graph, accepted, link)))
            g_array_append_vals(accepted, link, 1);
    }
    if (accepted->len == 0)
        return 0;
    for (guint i = 0; i < accepted->len; i++)
        bitset_add(graph->linked, g_array_index(accepted, Link, i).effect);
    g_array_append_vals(graph->links, accepted->data, accepted->len);
    g_array_sort(graph->links, compare_effects);
    return accepted->len;
}

void graph_clear_links(Graph *graph)
{
    bitset_clear(graph->linked);
    g_array_set_size(graph->links, 0);
}

void graph_clear(Graph *graph)
{
    bitset_clear(graph->members);
    bitset_clear(graph->hidden);
    graph_clear_links(graph);
    graph_set_levels(graph, NULL);
    graph->unwatched = 0;
    graph->unmatched = NULL;
}

void graph_set_levels(Graph *graph, uint8_t *levels)
{
    g_bytes_unref(graph->levels);
    graph->levels = levels ? g_bytes_new_take(levels, graph->members->size) : NULL;
}

void graph_inherit_kept_caveats(Graph *graph, const Graph *source, bool in_shipped_filter)
{
    const char *before = graph->unmatched;
    graph_inherit_caveats(graph, source);
    if (in_shipped_filter && bitset_next(graph->members, 0) != NO_ID)
        graph->unmatched = before;
}
