/* What a variable holds: members, hidden invocations and links, over a call tree.
 * No member is hidden, and following links and tree parents never leads round in a circle. */
#pragma once

#include "graphsh/model/bitset.h"
#include "graphsh/model/tree.h"

typedef enum {
    LINK_RECORDED, /* the trace names the cause */
    LINK_INFERRED, /* the likeliest cause, by order, times or sizes */
} LinkKind;

/* `cause` stands in for the tree parent of `effect`. */
typedef struct {
    InvocationId effect, cause;
    LinkKind kind;
} Link;

/* Anyone may read these; only the model's own files change them. */
typedef struct {
    const CallTree *tree; /* outlives the graph */
    Bitset *members;
    Bitset *hidden;
    Bitset *linked;     /* the effects of the links */
    GArray *links;      /* of Link, in order of effect */
    GBytes *levels;     /* if it is compacted, a byte for each invocation of the tree; else NULL */
    uint32_t unwatched; /* Group bits: a pattern asked for their calls, which were not recorded */
    const char *unmatched; /* interned: a pattern asked for it, and the input knows no such name */
} Graph;

/* Levels count from 1. This one is deeper than any function's path. */
enum { LEVEL_OF_FUNCTIONS = UINT8_MAX };

Graph *graph_new(const CallTree *tree); /* empty */
Graph *graph_new_whole(const CallTree *tree);
Graph *graph_copy(const Graph *graph);
void graph_clear(Graph *graph); /* quicker than a new one, if it held little of a large tree */
void graph_free(Graph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Graph, graph_free)

/* A graph inherits the warnings about patterns from the one that it is made from. */
static inline void graph_inherit_caveats(Graph *graph, const Graph *source)
{
    graph->unwatched |= source->unwatched;
    graph->unmatched = graph->unmatched ?: source->unmatched;
}

/* The same after `graph` was cut down to `source`. A shipped filter lists names that only some
 * programs have, so there a pattern without a match matters only if nothing is left. */
void graph_inherit_kept_caveats(Graph *graph, const Graph *source, bool in_shipped_filter);

/* Whether all are members, and there is no link. */
bool graph_is_whole_tree(const Graph *graph);

/* An array by invocation, of zeros, for g_free(), with room for all of a bitset's last word. A
 * small graph of a large tree touches little of it, and pays only for that. */
void *graph_new_column(const Graph *graph, size_t element_size);

/* The link that replaces an invocation's tree parent, or NULL. */
const Link *graph_link(const Graph *graph, InvocationId effect);

/* One step up: the link's cause, or else the tree parent, or NO_ID. */
static inline InvocationId graph_step_up(const Graph *graph, InvocationId id)
{
    return bitset_has(graph->linked, id) ? graph_link(graph, id)->cause
                                         : tree_parent_of(graph->tree, id);
}

/* Whether a member's caller is its tree parent, with no link or hidden invocation between. */
static inline bool graph_is_direct(const Graph *graph, InvocationId id)
{
    const InvocationId parent = tree_parent_of(graph->tree, id);
    return parent != NO_ID && bitset_has(graph->members, parent) && !bitset_has(graph->linked, id);
}

/* Adds `links`, which are in order of effect, but for those whose effect has a link already and
 * those that would close a cycle. Returns how many it added. */
uint32_t graph_add_links(Graph *graph, const GArray *links);
void graph_clear_links(Graph *graph);

/* Takes the array over. NULL ends the compaction. */
void graph_set_levels(Graph *graph, uint8_t *levels);
