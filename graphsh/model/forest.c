#include "graphsh/model/forest.h"

#include "graphsh/model/descent.h"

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
} CallerSearch;

static uint8_t step_flags(const Graph *graph, InvocationId id)
{
    if (!bitset_has(graph->linked, id))
        return 0;
    return graph_link(graph, id)->kind == LINK_INFERRED ? EDGE_LINK | EDGE_INFERRED : EDGE_LINK;
}

static inline void settle(void *data, InvocationId id, InvocationId above)
{
    CallerSearch *search = data;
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

static InvocationId *find_callers(const Graph *graph, uint8_t *edges)
{
    CallerSearch search = {graph, graph_new_column(graph, sizeof(InvocationId)), NULL};
    search.edges = edges;
    graph_descend(graph, settle, &search);
    return search.callers;
}

InvocationId *forest_find_callers(const Graph *graph)
{
    return find_callers(graph, NULL);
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
    forest->edges = graph_new_column(graph, sizeof(uint8_t));
    forest->callers = find_callers(graph, forest->edges);
    forest->first_callees = graph_new_column(graph, sizeof(InvocationId));
    forest->next_siblings = graph_new_column(graph, sizeof(InvocationId));
    BITSET_FOR_EACH(id, graph->members)
        forest->first_callees[id] = NO_ID;
    for (InvocationId id = size; (id = bitset_previous(graph->members, id)) != NO_ID;) {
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
