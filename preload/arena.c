#include "preload/arena.h"

#include "preload/kernel.h"

enum { CHUNK_BYTES = 256 << 10, MAX_CHUNKS = 256 };

typedef struct Chunk {
    _Atomic size_t used;
    struct Chunk *previous;
    _Alignas(CACHE_LINE) char bytes[CHUNK_BYTES - CACHE_LINE];
} Chunk;

void *arena_take(Arena *arena, size_t bytes)
{
    bytes = (bytes + 15) & ~(size_t)15;
    for (;;) {
        Chunk *chunk = arena->current;
        if (chunk) {
            size_t start = atomic_fetch_add(&chunk->used, bytes);
            if (start + bytes <= sizeof chunk->bytes)
                return chunk->bytes + start;
        }
        Chunk *fresh = arena->chunks < MAX_CHUNKS ? kernel_map(sizeof *fresh) : NULL;
        if (!fresh)
            return NULL;
        fresh->previous = chunk;
        if (atomic_compare_exchange_strong(&arena->current, &chunk, fresh))
            arena->chunks++;
        else
            KERNEL(munmap, fresh, sizeof *fresh);
    }
}

void arena_reset(Arena *arena)
{
    for (Chunk *chunk; (chunk = arena->current);) {
        arena->current = chunk->previous;
        KERNEL(munmap, chunk, sizeof *chunk);
    }
    arena->chunks = 0;
}
