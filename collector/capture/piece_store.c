#include "collector/capture/piece_store.h"

#include <string.h>

enum { BLOCK_BYTES = 64 << 10, MAX_SPARE_BLOCKS = 64, BYTES_AHEAD = 1024 };

struct PieceBlock {
    size_t capacity, used;
    size_t holders; /* the pieces in it, and the store while it is the current one */
    uint8_t bytes[];
};

static void release_block(PieceStore *store, PieceBlock *block)
{
    if (!block || --block->holders > 0)
        return;
    if (block->capacity > BLOCK_BYTES || store->spare_count == MAX_SPARE_BLOCKS) {
        g_free(block);
        return;
    }
    store->spare = g_slist_prepend(store->spare, block);
    store->spare_count++;
}

void piece_store_clear(PieceStore *store)
{
    release_block(store, store->current);
    g_slist_free_full(store->spare, g_free);
    *store = (PieceStore){0};
}

static void begin_block(PieceStore *store, size_t least_bytes)
{
    release_block(store, store->current);
    const size_t capacity = MAX(BLOCK_BYTES, 2 * least_bytes);
    if (capacity == BLOCK_BYTES && store->spare) {
        store->current = store->spare->data;
        store->spare = g_slist_delete_link(store->spare, store->spare);
        store->spare_count--;
    } else {
        store->current = g_malloc(sizeof(PieceBlock) + capacity);
    }
    *store->current = (PieceBlock){capacity, .holders = 1};
}

/* Puts the pieces last in the current block, with room for `size` more bytes. */
static void move_to_end(PieceStore *store, StoredPieces *pieces, size_t size)
{
    if (!store->current || store->current->capacity - store->current->used < pieces->size + size)
        begin_block(store, pieces->size + size);
    PieceBlock *block = store->current;
    uint8_t *place = block->bytes + block->used;
    block->holders++;
    block->used += pieces->size;
    if (pieces->block) {
        memcpy(place, pieces->bytes, pieces->size);
        explicit_bzero(pieces->bytes, pieces->size);
        release_block(store, pieces->block);
    }
    pieces->block = block;
    pieces->bytes = place;
}

uint8_t *piece_store_extend(PieceStore *store, StoredPieces *pieces, size_t size)
{
    const PieceBlock *block = pieces->block;
    if (!block || pieces->bytes + pieces->size != block->bytes + block->used ||
        block->capacity - block->used < size)
        move_to_end(store, pieces, size);
    uint8_t *added = pieces->bytes + pieces->size;
    pieces->block->used += size;
    pieces->size += size;
    __builtin_prefetch(added + BYTES_AHEAD);
    return added;
}

void piece_store_drop(PieceStore *store, StoredPieces *pieces)
{
    release_block(store, pieces->block);
    *pieces = (StoredPieces){0};
}
