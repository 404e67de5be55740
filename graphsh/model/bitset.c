#include "graphsh/model/bitset.h"

#include <string.h>

static size_t bytes_for(uint32_t size)
{
    return sizeof(Bitset) + bitset_words(&(Bitset){size}) * sizeof(uint64_t);
}

Bitset *bitset_new(uint32_t size)
{
    Bitset *set = g_malloc0(bytes_for(size));
    set->size = size;
    return set;
}

Bitset *bitset_copy(const Bitset *set)
{
    /* The pages of an empty set are never touched, and so take no memory. */
    if (bitset_next(set, 0) == NO_ID)
        return bitset_new(set->size);
    return g_memdup2(set, bytes_for(set->size));
}

size_t bitset_bytes(const Bitset *set)
{
    return bytes_for(set->size);
}

uint32_t bitset_count(const Bitset *set)
{
    uint32_t count = 0;
    for (size_t i = 0; i < bitset_words(set); i++)
        count += (uint32_t)__builtin_popcountll(set->words[i]);
    return count;
}

void bitset_fill(Bitset *set)
{
    size_t whole = set->size / BITSET_WORD_BITS;
    uint32_t rest = set->size % BITSET_WORD_BITS;
    memset(set->words, 0xff, whole * sizeof(uint64_t));
    if (rest)
        set->words[whole] = (UINT64_C(1) << rest) - 1;
}

void bitset_unite(Bitset *set, const Bitset *other)
{
    for (size_t i = 0; i < bitset_words(set); i++)
        if (other->words[i])
            set->words[i] |= other->words[i];
}

void bitset_intersect(Bitset *set, const Bitset *other)
{
    for (size_t i = 0; i < bitset_words(set); i++)
        set->words[i] &= other->words[i];
}

void bitset_subtract(Bitset *set, const Bitset *other)
{
    for (size_t i = 0; i < bitset_words(set); i++)
        if (set->words[i])
            set->words[i] &= ~other->words[i];
}
