/* Memory that is not freed piece by piece, so that any thread may read it without a lock. */
#pragma once

#include "preload/own_memory.h"

typedef struct {
    _Atomic(struct Chunk *) current;
    Quota bytes;
    bool is_optional; /* so it gives way to the program's limits */
} Arena;

/* Zeroed and aligned to 16 bytes; NULL once the arena has reached its limit. */
void *arena_take(Arena *arena, size_t bytes);

/* Frees it all. No other thread may be using any of it. */
void arena_reset(Arena *arena);
