/* A function's instructions, decoded once. */
#pragma once

#include "collector/loops/callee_changes.h"
#include "collector/loops/flow_graph.h"
#include "effects.h"

typedef struct {
    GArray *effects;
    uint32_t *first; /* by index of block; its effects end at the next block's first */
    bool is_whole;   /* every block could be decoded to its end */
} Listing;

Listing listing_decode(const FlowGraph *graph, CalleeChanges *changes);
void listing_clear(Listing *listing);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Listing, listing_clear)

static inline const Effect *listing_effect(const Listing *listing, uint32_t index)
{
    return &g_array_index(listing->effects, Effect, index);
}

/* Whether the effect of that block is a call, or a jump out of the function. */
static inline bool listing_is_call(const FlowBlock *block, const Effect *effect)
{
    return effect->kind == EFFECT_CALL ||
           (block->how_it_ends == BLOCK_TAIL_CALLS && effect->address + effect->size == block->end);
}
