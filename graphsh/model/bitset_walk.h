/* Visits a set's elements in ascending order, at half the cost of BITSET_FOR_EACH(). In return, the
 * set must not change meanwhile. */
#pragma once

#include "graphsh/model/bitset.h"

typedef struct {
    const uint64_t *next_word, *end;
    uint64_t rest;  /* of the current word */
    uint32_t first; /* the id of that word's lowest bit */
} BitsetWalk;

static inline BitsetWalk bitset_walk(const Bitset *set)
{
    return (BitsetWalk){set->words, set->words + bitset_words(set), 0, 0U - BITSET_WORD_BITS};
}

/* False at the end. */
static inline bool bitset_walk_next(BitsetWalk *walk, uint32_t *id)
{
    while (G_UNLIKELY(walk->rest == 0)) {
        if (walk->next_word == walk->end)
            return false;
        walk->rest = *walk->next_word++;
        walk->first += BITSET_WORD_BITS;
    }
    *id = walk->first + (uint32_t)__builtin_ctzll(walk->rest);
    walk->rest &= walk->rest - 1;
    return true;
}
