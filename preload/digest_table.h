/* Words by 64-bit digests. A table only grows, so it needs no lock. */
#pragma once

#include "preload/arena.h"
#include "preload/digest.h"

enum { DIGEST_BUCKET_BITS = 14 };

typedef struct DigestNode {
    struct DigestNode *next;
    uint64_t digest, value;
} DigestNode;

typedef struct {
    _Atomic(DigestNode *) buckets[1 << DIGEST_BUCKET_BITS];
} DigestTable;

/* 0 if it has none. */
INLINE uint64_t digest_table_get(const DigestTable *table, uint64_t digest)
{
    const DigestNode *node = table->buckets[digest >> (64 - DIGEST_BUCKET_BITS)];
    while (node && node->digest != digest)
        node = node->next;
    return node ? node->value : 0;
}

/* False if the arena is full. */
static inline bool digest_table_add(DigestTable *table, Arena *arena, uint64_t digest,
                                    uint64_t value)
{
    DigestNode *node = arena_take(arena, sizeof *node);
    if (!node)
        return false;
    *node = (DigestNode){NULL, digest, value};
    while (!atomic_compare_exchange_weak(&table->buckets[digest >> (64 - DIGEST_BUCKET_BITS)],
                                         &node->next, node))
        continue;
    return true;
}

/* No other thread may be using it. */
static inline void digest_table_clear(DigestTable *table)
{
    for (size_t i = 0; i < sizeof table->buckets / sizeof *table->buckets; i++)
        if (RELAXED(table->buckets[i]))
            table->buckets[i] = NULL;
}
