/* A function's loops, and an order of its blocks in which each loop's lie together. */
#pragma once

#include "collector/loops/flow_graph.h"

#include <glib.h>

/* Blocks are named by their position in that order. */
typedef struct {
    uint32_t head, end;
} NestedLoop;

typedef struct {
    const FlowGraph *graph;
    uint32_t *block_at;    /* by position, an index of the graph's blocks */
    uint32_t *position_of; /* the inverse */
    /* A position's predecessors run from its first to the next position's first. */
    uint32_t *first_predecessor, *predecessors;
    GArray *loops; /* NestedLoop, by head */
} Nesting;

/* NULL if a cycle has two ways in, loops are nested too deeply, or the graph is incomplete. */
Nesting *nesting_find(const FlowGraph *graph);
void nesting_free(Nesting *nesting);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Nesting, nesting_free)

static inline const FlowBlock *nesting_block(const Nesting *nesting, uint32_t position)
{
    return &nesting->graph->blocks[nesting->block_at[position]];
}

static inline uint32_t nesting_successor(const Nesting *nesting, uint32_t position, uint32_t index)
{
    const uint32_t first = nesting_block(nesting, position)->first_successor;
    return nesting->position_of[nesting->graph->successors[first + index]];
}
