/* A set of ids that numbers its elements from 0, in their order. With an array by that rank, it
 * keeps what few invocations have at under two bits for each of the others. */
#pragma once

#include "graphsh/model/bitset.h"

typedef struct {
    Bitset *elements;
    uint32_t *before; /* by word of `elements`: how many the earlier words have */
    uint32_t count;
} RankedSet;

/* Takes over `elements`, which must not change afterwards. */
RankedSet ranked_set_new(Bitset *elements);
void ranked_set_clear(RankedSet *set);

/* How many elements are at most `id`. */
static inline uint32_t ranked_set_count_through(const RankedSet *set, uint32_t id)
{
    const uint64_t word = set->elements->words[id / BITSET_WORD_BITS];
    return set->before[id / BITSET_WORD_BITS] +
           count_bits(word << (BITSET_WORD_BITS - 1 - id % BITSET_WORD_BITS));
}

/* NO_ID if it is no element. */
static inline uint32_t ranked_set_find(const RankedSet *set, uint32_t id)
{
    const uint64_t word = set->elements->words[id / BITSET_WORD_BITS];
    const uint64_t bit = UINT64_C(1) << (id % BITSET_WORD_BITS);
    return word & bit ? set->before[id / BITSET_WORD_BITS] + count_bits(word & (bit - 1)) : NO_ID;
}
