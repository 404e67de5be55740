/* What some invocations of one function have around them in a graph. */
#pragma once

#include "graphsh/model/forest.h"

typedef struct {
    TreeFunctionId function;
    uint32_t count;
    TreeSiteId site; /* of the first direct call between the two, or NO_ID */
} Neighbour;

typedef struct {
    uint32_t invocations;
    Bitset *threads;
    /* Of Neighbour, the most frequent first. A boundary call counts once, however many of the
     * invocations lie above it. */
    GArray *callers, *callees, *boundaries;
} Usage;

/* Of the members in `selection` that are invocations of `function`. One walk of the forest. */
Usage usage_find(const CallTree *tree, const Forest *forest, const Bitset *selection,
                 TreeFunctionId function);
void usage_clear(Usage *usage);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Usage, usage_clear)

/* Of Neighbour: the functions of `selection`, the most frequent first. */
GArray *usage_rank_functions(const CallTree *tree, const Bitset *selection);
