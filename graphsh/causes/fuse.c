#include "graphsh/causes/fuse.h"

#include "graphsh/model/descent.h"

/* Pairs by order, for input that records no causes. Both marks only move forward. */
typedef struct {
    const CallTree *tree;
    Bitset *unused;
    InvocationId earliest; /* of the unused */
    InvocationId other;    /* every unused one before this is on the thread of the earliest */
} Candidates;

static InvocationId take_candidate(Candidates *candidates, InvocationId effect)
{
    const CallTree *tree = candidates->tree;
    TreeThreadId thread = tree_thread_of(tree, effect);
    InvocationId id = candidates->earliest = bitset_next(candidates->unused, candidates->earliest);
    if (id < effect && tree_thread_of(tree, id) == thread) {
        id = bitset_next(candidates->unused, MAX(id, candidates->other));
        while (id != NO_ID && tree_thread_of(tree, id) == thread)
            id = bitset_next(candidates->unused, id + 1);
        candidates->other = id;
    }
    if (id >= effect)
        return NO_ID;
    bitset_remove(candidates->unused, id);
    return id;
}

static Link link_to_cause(const Causes *causes, InvocationId effect)
{
    const Cause cause = causes_find(causes, effect);
    return (Link){effect, cause.cause, cause.inferred ? LINK_INFERRED : LINK_RECORDED};
}

typedef struct {
    const Bitset *hidden, *to;
    Bitset *nested; /* those whose caller is in `to` */
} Nesting;

static inline void note_nesting(void *data, InvocationId id, InvocationId above)
{
    Nesting *nesting = data;
    if (above != NO_ID &&
        bitset_has(bitset_has(nesting->hidden, above) ? nesting->nested : nesting->to, above))
        bitset_add(nesting->nested, id);
}

FuseResult fuse_graph(Graph *graph, const Bitset *from, const Bitset *to, const Causes *causes)
{
    g_autoptr(Bitset) unused = bitset_copy(from);
    BITSET_FOR_EACH(id, unused)
        if (causes_are_recorded(causes, id))
            bitset_remove(unused, id);
    Candidates candidates = {.tree = graph->tree, .unused = unused};

    g_autoptr(Bitset) nested = bitset_new(to->size);
    graph_descend(graph, note_nesting, &(Nesting){graph->hidden, to, nested});
    g_autoptr(GArray) links = ARRAY_OF(Link);
    uint32_t taken = 0;
    BITSET_FOR_EACH(id, to) {
        if (bitset_has(graph->linked, id) || bitset_has(nested, id))
            continue;
        taken++;
        Link link = causes_are_recorded(causes, id)
                        ? link_to_cause(causes, id)
                        : (Link){id, take_candidate(&candidates, id), LINK_INFERRED};
        if (link.cause != NO_ID && bitset_has(from, link.cause))
            g_array_append_val(links, link);
    }
    uint32_t linked = graph_add_links(graph, links);
    return (FuseResult){.linked = linked, .unpaired = taken - linked};
}
