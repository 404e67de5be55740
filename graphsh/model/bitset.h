/* A set of ids below a fixed size. Bits past the size are always clear. */
#pragma once

#include "trace/vocabulary.h"

#include <glib.h>

enum { BITSET_WORD_BITS = 64 };

/* After the words comes a bit for each block of them, which is set if the block may have an
 * element. So others may clear bits in `words`, but never set them. */
typedef struct {
    uint32_t size;
    uint64_t words[];
} Bitset;

Bitset *bitset_new(uint32_t size);
Bitset *bitset_copy(const Bitset *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bitset, g_free)

static inline bool bitset_has(const Bitset *set, uint32_t id)
{
    return (set->words[id / BITSET_WORD_BITS] >> (id % BITSET_WORD_BITS)) & 1;
}

void bitset_use_block(Bitset *set, uint32_t id); /* for the two that follow */

static inline void bitset_add(Bitset *set, uint32_t id)
{
    if (G_UNLIKELY(!set->words[id / BITSET_WORD_BITS]))
        bitset_use_block(set, id);
    set->words[id / BITSET_WORD_BITS] |= UINT64_C(1) << (id % BITSET_WORD_BITS);
}

/* Adds up to 64 at once: `bits` are some of those of the word with that index. */
static inline void bitset_add_word(Bitset *set, size_t word, uint64_t bits)
{
    if (!bits)
        return;
    bitset_use_block(set, (uint32_t)(word * BITSET_WORD_BITS));
    set->words[word] |= bits;
}

static inline void bitset_remove(Bitset *set, uint32_t id)
{
    set->words[id / BITSET_WORD_BITS] &= ~(UINT64_C(1) << (id % BITSET_WORD_BITS));
}

static inline size_t bitset_words(const Bitset *set)
{
    return ((size_t)set->size + BITSET_WORD_BITS - 1) / BITSET_WORD_BITS;
}

/* The builtin is a library call wherever the baseline processor lacks the instruction. */
static inline uint32_t count_bits(uint64_t bits)
{
    bits -= bits >> 1 & UINT64_C(0x5555555555555555);
    bits = (bits & UINT64_C(0x3333333333333333)) + (bits >> 2 & UINT64_C(0x3333333333333333));
    bits = (bits + (bits >> 4)) & UINT64_C(0x0f0f0f0f0f0f0f0f);
    return (uint32_t)(bits * UINT64_C(0x0101010101010101) >> 56);
}

/* The id of the lowest of `bits`, which are some of those of the word with that index. */
static inline uint32_t bitset_lowest(size_t word, uint64_t bits)
{
    return (uint32_t)(word * BITSET_WORD_BITS) + (uint32_t)__builtin_ctzll(bits);
}

/* The lowest element that is at least `from`, or NO_ID. */
static inline uint32_t bitset_next(const Bitset *set, uint32_t from)
{
    /* As a branch, this lets a loop over a dense set run ahead of its loads. */
    if (from < set->size && bitset_has(set, from))
        return from;
    for (uint64_t at = from; at < set->size; at = (at | (BITSET_WORD_BITS - 1)) + 1) {
        uint64_t rest = set->words[at / BITSET_WORD_BITS] >> (at % BITSET_WORD_BITS);
        if (rest)
            return (uint32_t)at + (uint32_t)__builtin_ctzll(rest);
    }
    return NO_ID;
}

/* The highest element that is below `limit`, or NO_ID. */
static inline uint32_t bitset_previous(const Bitset *set, uint32_t limit)
{
    for (; limit > 0; limit = (limit - 1) / BITSET_WORD_BITS * BITSET_WORD_BITS) {
        const uint64_t rest = set->words[(limit - 1) / BITSET_WORD_BITS]
                              << (-limit % BITSET_WORD_BITS);
        if (rest)
            return limit - 1 - (uint32_t)__builtin_clzll(rest);
    }
    return NO_ID;
}

/* In ascending order. The body may remove the current element. */
#define BITSET_FOR_EACH(id, set) \
    for (uint32_t id = bitset_next(set, 0); (id) != NO_ID; (id) = bitset_next(set, (id) + 1))

size_t bitset_bytes(const Bitset *set); /* of its one allocation */
uint32_t bitset_count(const Bitset *set);
void bitset_fill(Bitset *set);
void bitset_clear(Bitset *set); /* touches only the parts that have had an element */

/* Both sets have one size, and may be the same set. */
bool bitset_equal(const Bitset *set, const Bitset *other);
void bitset_unite(Bitset *set, const Bitset *other);
void bitset_intersect(Bitset *set, const Bitset *other);
void bitset_subtract(Bitset *set, const Bitset *other);
