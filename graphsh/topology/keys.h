/* 64-bit digests, by which things are matched within a run and across runs. */
#pragma once

#include "common/id_table.h"
#include "trace/vocabulary.h"

/* The order of the two matters. */
static inline uint64_t key_add(uint64_t key, uint64_t value)
{
    const unsigned __int128 wide =
        (unsigned __int128)(key * UINT64_C(0xd1342543de82ef95) + value + 1) *
        UINT64_C(0x9e3779b97f4a7c15);
    return (uint64_t)(wide >> 64) ^ (uint64_t)wide;
}

static inline uint64_t key_add_text(uint64_t key, const char *text)
{
    for (; *text; text++)
        key = key_add(key, (unsigned char)*text);
    return key_add(key, 0);
}

/* These use an id table to count how often each pair of keys occurs. */
static inline uint32_t key_count(GHashTable *counts, uint64_t first, uint64_t second)
{
    const uint32_t count = id_table_get(counts, first, second);
    return count == NO_ID ? 0 : count;
}

static inline uint32_t key_count_up(GHashTable *counts, uint64_t first, uint64_t second)
{
    const uint32_t count = key_count(counts, first, second) + 1;
    id_table_set(counts, first, second, count);
    return count;
}
