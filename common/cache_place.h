#pragma once

#include <stdint.h>

/* Where a key goes in a cache of 2 to the power `bits` entries, each of which holds the latest key
 * that went there. This is Fibonacci hashing. */
static inline uint32_t cache_place(uint64_t key, int bits)
{
    return (uint32_t)(key * UINT64_C(0x9E3779B97F4A7C15) >> (64 - bits));
}
