/* Numbers pairs of ids from 0, in order of first use, in flat arrays. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    uint64_t *keys;  /* by number */
    uint32_t *slots; /* open addressing; 1 + the number, or 0 */
    uint32_t count;
    guint slot_bits;
} Pairs;

/* There is room for `most`. */
static inline Pairs pairs_new(uint32_t most)
{
    guint bits = g_bit_storage(most) + 1;
    return (Pairs){g_new(uint64_t, most), g_new0(uint32_t, (size_t)1 << bits), 0, bits};
}

static inline void pairs_clear(Pairs *pairs)
{
    g_free(pairs->keys);
    g_free(pairs->slots);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pairs, pairs_clear)

static inline uint32_t pairs_number(Pairs *pairs, uint32_t first, uint32_t second)
{
    const uint64_t key = (uint64_t)first << 32 | second;
    size_t at = key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - pairs->slot_bits);
    while (pairs->slots[at] && pairs->keys[pairs->slots[at] - 1] != key)
        at = (at + 1) & (((size_t)1 << pairs->slot_bits) - 1);
    if (!pairs->slots[at]) {
        pairs->keys[pairs->count++] = key;
        pairs->slots[at] = pairs->count;
    }
    return pairs->slots[at] - 1;
}
