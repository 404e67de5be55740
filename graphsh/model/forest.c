#include "graphsh/model/forest.h"

struct Forest {
    InvocationId first_root;
    InvocationId *callers, *first_callees, *next_siblings;
    uint8_t *edges;
};

/* Callers are found for hidden invocations too, so that each is passed through only once. */
typedef struct {
    const Graph *graph;
    InvocationId *callers;
    uint8_t *edges; /* or NULL */
    Bitset *known;  /* the hidden invocations whose caller has been found */
    GArray *chain;  /* of InvocationId: those that wait for the one above */
} CallerSearch;

static uint8_t step_flags(const Graph *graph, InvocationId id)
{
    const Link *link = graph_link(graph, id);
    if (!link)
        return 0;
    return link->kind == LINK_INFERRED ? EDGE_LINK | EDGE_INFERRED : EDGE_LINK;
}

/* `above` is one step up from `id` and, if hidden, has its caller already. */
static void settle(CallerSearch *search, InvocationId id, InvocationId above)
{
    const Graph *graph = search->graph;
    InvocationId caller = above;
    bool through_hidden = above != NO_ID && bitset_has(graph->hidden, above);
    if (through_hidden)
        caller = search->callers[above];
    else if (above != NO_ID && !bitset_has(graph->members, above))
        caller = NO_ID;
    search->callers[id] = caller;
    if (search->edges && caller != NO_ID)
        search->edges[id] = (uint8_t)(step_flags(graph, id) |
                                      (through_hidden ? EDGE_HIDDEN | search->edges[above] : 0));
}

static void settle_hidden(CallerSearch *search, InvocationId id)
{
    const Graph *graph = search->graph;
    while (id != NO_ID && bitset_has(graph->hidden, id) && !bitset_has(search->known, id)) {
        g_array_append_val(search->chain, id);
        bitset_add(search->known, id);
        id = graph_step_up(graph, id);
    }
    for (guint i = search->chain->len; i-- > 0;) {
        InvocationId below = g_array_index(search->chain, InvocationId, i);
        settle(search, below, id);
        id = below;
    }
    if (search->chain->len > 0)
        g_array_set_size(search->chain, 0);
}

static InvocationId *find_callers(const Graph *graph, uint8_t *edges, bool all_hidden)
{
    g_autoptr(Bitset) known = bitset_new(graph->members->size);
    g_autoptr(GArray) chain = g_array_new(false, false, sizeof(InvocationId));
    CallerSearch search = {.graph = graph, .known = known, .chain = chain};
    search.callers = g_new(InvocationId, graph->members->size);
    search.edges = edges;
    BITSET_FOR_EACH(id, graph->members) {
        InvocationId above = graph_step_up(graph, id);
        settle_hidden(&search, above);
        settle(&search, id, above);
    }
    if (all_hidden)
        BITSET_FOR_EACH(id, graph->hidden)
            settle_hidden(&search, id);
    return search.callers;
}

InvocationId *forest_find_callers(const Graph *graph)
{
    return find_callers(graph, NULL, false);
}

InvocationId *forest_find_all_callers(const Graph *graph)
{
    return find_callers(graph, NULL, true);
}

static InvocationId *list_head(Forest *forest, InvocationId caller)
{
    return caller == NO_ID ? &forest->first_root : &forest->first_callees[caller];
}

Forest *forest_new(const Graph *graph)
{
    uint32_t size = graph->members->size;
    Forest *forest = g_new(Forest, 1);
    forest->first_root = NO_ID;
    forest->edges = g_new0(uint8_t, size);
    forest->callers = find_callers(graph, forest->edges, false);
    forest->first_callees = g_new(InvocationId, size);
    forest->next_siblings = g_new(InvocationId, size);
    BITSET_FOR_EACH(id, graph->members)
        forest->first_callees[id] = NO_ID;
    for (InvocationId id = size; id-- > 0;) {
        if (!bitset_has(graph->members, id))
            continue;
        InvocationId *head = list_head(forest, forest->callers[id]);
        forest->next_siblings[id] = *head;
        *head = id;
    }
    return forest;
}

void forest_free(Forest *forest)
{
    if (!forest)
        return;
    g_free(forest->callers);
    g_free(forest->first_callees);
    g_free(forest->next_siblings);
    g_free(forest->edges);
    g_free(forest);
}

InvocationId forest_caller(const Forest *forest, InvocationId id)
{
    return forest->callers[id];
}

uint32_t forest_edge(const Forest *forest, InvocationId id)
{
    return forest->edges[id];
}

InvocationId forest_first_root(const Forest *forest)
{
    return forest->first_root;
}

InvocationId forest_first_callee(const Forest *forest, InvocationId id)
{
    return forest->first_callees[id];
}

InvocationId forest_next_sibling(const Forest *forest, InvocationId id)
{
    return forest->next_siblings[id];
}

InvocationId forest_next(const Forest *forest, InvocationId id, uint32_t *depth)
{
    if (forest->first_callees[id] != NO_ID) {
        ++*depth;
        return forest->first_callees[id];
    }
    while (forest->next_siblings[id] == NO_ID) {
        id = forest->callers[id];
        if (id == NO_ID)
            return NO_ID;
        --*depth;
    }
    return forest->next_siblings[id];
}
