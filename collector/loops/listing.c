#include "collector/loops/listing.h"

#include "common/arrays.h"

Listing listing_decode(const FlowGraph *graph, CalleeChanges *changes)
{
    Listing listing = {ARRAY_OF(Effect), g_new0(uint32_t, graph->block_count + 1), true};
    for (uint32_t i = 0; i < graph->block_count; i++) {
        const FlowBlock *block = &graph->blocks[i];
        uint64_t at = block->start;
        for (Effect effect; at < block->end && effect_decode(block->bytes + (at - block->start),
                                                             block->end - at, at, &effect);
             at += effect.size) {
            if (effect.kind == EFFECT_CALL && effect.left.kind == OPERAND_CONSTANT)
                effect.changes = callee_changes_find(changes, effect.left.constant);
            g_array_append_val(listing.effects, effect);
        }
        listing.is_whole &= at == block->end;
        listing.first[i + 1] = listing.effects->len;
    }
    return listing;
}

void listing_clear(Listing *listing)
{
    g_array_unref(listing->effects);
    g_free(listing->first);
}
