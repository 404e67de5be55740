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

/* The builtin is a library call wherever the baseline processor lacks the instruction. */
static inline uint32_t count_bits(uint64_t bits)
{
    bits -= bits >> 1 & UINT64_C(0x5555555555555555);
    bits = (bits & UINT64_C(0x3333333333333333)) + (bits >> 2 & UINT64_C(0x3333333333333333));
    bits = (bits + (bits >> 4)) & UINT64_C(0x0f0f0f0f0f0f0f0f);
    return (uint32_t)(bits * UINT64_C(0x0101010101010101) >> 56);
}

/* NO_ID if it is no element. */
static inline uint32_t ranked_set_find(const RankedSet *set, uint32_t id)
{
    const uint64_t word = set->elements->words[id / BITSET_WORD_BITS];
    const uint64_t bit = UINT64_C(1) << (id % BITSET_WORD_BITS);
    return word & bit ? set->before[id / BITSET_WORD_BITS] + count_bits(word & (bit - 1)) : NO_ID;
}
