#include "preload/arena.h"

#include "preload/kernel.h"

/* The first few chunks are small, though each holds any one request. */
enum { LEAST_CHUNK_BYTES = 64 << 10, LARGEST_CHUNK_BYTES = 256 << 10, MAX_BYTES = 64 << 20 };

enum { SHARE_OF_LIMIT = 16 };

typedef struct Chunk {
    _Atomic size_t used;
    size_t size;
    struct Chunk *previous;
    _Alignas(CACHE_LINE) char bytes[];
} Chunk;

static Chunk *map_chunk(Arena *arena, Chunk *previous)
{
    const size_t total = arena->bytes;
    const size_t size = total < LARGEST_CHUNK_BYTES ? LEAST_CHUNK_BYTES : LARGEST_CHUNK_BYTES;
    if (total >= MAX_BYTES)
        return NULL;
    if (!previous || !arena->is_optional)
        arena->bytes += size;
    else if (!own_memory_reserve(&arena->bytes, size, SHARE_OF_LIMIT))
        return NULL;
    Chunk *chunk = own_memory_map(size);
    if (chunk)
        *chunk = (Chunk){.size = size, .previous = previous};
    else
        arena->bytes -= size;
    return chunk;
}

static void unmap_chunk(Arena *arena, Chunk *chunk)
{
    arena->bytes -= chunk->size;
    KERNEL(munmap, chunk, chunk->size);
}

void *arena_take(Arena *arena, size_t bytes)
{
    bytes = (bytes + 15) & ~(size_t)15;
    for (;;) {
        Chunk *chunk = arena->current;
        if (chunk) {
            size_t start = atomic_fetch_add(&chunk->used, bytes);
            if (sizeof *chunk + start + bytes <= chunk->size)
                return chunk->bytes + start;
        }
        Chunk *fresh = map_chunk(arena, chunk);
        if (!fresh)
            return NULL;
        if (!atomic_compare_exchange_strong(&arena->current, &chunk, fresh))
            unmap_chunk(arena, fresh);
    }
}

void arena_reset(Arena *arena)
{
    for (Chunk *chunk; (chunk = arena->current);) {
        arena->current = chunk->previous;
        unmap_chunk(arena, chunk);
    }
}
