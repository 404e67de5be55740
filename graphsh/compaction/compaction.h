/* A graph as compacted (doc/reference/language.md). A place is a call path, and is shown as a
 * prefix of its function's path. A caller and callee that are shown alike are one box, and so are
 * siblings. viz/page/compaction.js does the same in the browser, and a test holds the two
 * together. */
#pragma once

#include "graphsh/compaction/prefixes.h"
#include "graphsh/profile/profile.h"

typedef uint32_t CompactBoxId;

/* It begins as a PathKey does. */
typedef struct {
    CompactBoxId caller; /* a lower index, or NO_ID */
    PrefixId prefix;
    InvocationId first; /* the lowest id in it, by which it is labelled */
    uint32_t invocations;
    uint32_t depth;
    bool can_expand;
    uint64_t self, total;
} CompactBox;

typedef struct {
    CompactBoxId box;
    uint8_t level; /* the deepest of its invocations', and at most that of its function */
} CompactPlace;

/* Invalid once its graph or an alias changes. */
typedef struct {
    const Graph *graph;
    Prefixes *prefixes;
    Profile *profile;
    CompactPlace *places; /* by PathId */
    CompactBox *boxes;
    uint32_t count;
    uint64_t total;
} Compaction;

/* A graph that is not compacted has every place at its function. `weights` may be NULL. */
Compaction *compaction_new(const Graph *graph, const Weights *weights);
void compaction_free(Compaction *compaction);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Compaction, compaction_free)

const Prefix *compaction_prefix(const Compaction *compaction, CompactBoxId box);
/* Appends NAME'tTHREAD-SEQUENCE, given the box's name or a short form of it. */
void compaction_append_label(const Compaction *compaction, CompactBoxId box, const char *name,
                             GString *text);

/* The caller frees each of these arrays. */
CompactBoxId *compaction_by_weight(const Compaction *compaction);   /* ties: outer, then earlier */
CompactBoxId *compaction_depth_first(const Compaction *compaction); /* heaviest sibling first */
/* By place: the EdgeFlags of all its invocations together. */
uint8_t *compaction_edges(const Compaction *compaction);
