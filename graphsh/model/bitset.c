#include "graphsh/model/bitset.h"

#include <string.h>

enum { BLOCK_WORDS = 8, BLOCK_BITS = BLOCK_WORDS * BITSET_WORD_BITS };

static size_t words_for(size_t bits)
{
    return (bits + BITSET_WORD_BITS - 1) / BITSET_WORD_BITS;
}

static size_t blocks_for(size_t size)
{
    return (size + BLOCK_BITS - 1) / BLOCK_BITS;
}

static size_t bytes_for(uint32_t size)
{
    return sizeof(Bitset) + (words_for(size) + words_for(blocks_for(size))) * sizeof(uint64_t);
}

static uint64_t *used_blocks(Bitset *set)
{
    return set->words + bitset_words(set);
}

void bitset_use_block(Bitset *set, uint32_t id)
{
    const uint32_t block = id / BLOCK_BITS;
    used_blocks(set)[block / BITSET_WORD_BITS] |= UINT64_C(1) << (block % BITSET_WORD_BITS);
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
        count += count_bits(set->words[i]);
    return count;
}

static void fill_words(uint64_t *words, size_t bits)
{
    const size_t whole = bits / BITSET_WORD_BITS, rest = bits % BITSET_WORD_BITS;
    memset(words, 0xff, whole * sizeof(uint64_t));
    if (rest)
        words[whole] = (UINT64_C(1) << rest) - 1;
}

void bitset_fill(Bitset *set)
{
    fill_words(set->words, set->size);
    fill_words(used_blocks(set), blocks_for(set->size));
}

void bitset_clear(Bitset *set)
{
    uint64_t *used = used_blocks(set);
    const size_t words = bitset_words(set), count = words_for(blocks_for(set->size));
    for (size_t i = 0; i < count; i++) {
        for (; used[i]; used[i] &= used[i] - 1) {
            const size_t first = (size_t)bitset_lowest(i, used[i]) * BLOCK_WORDS;
            memset(set->words + first, 0, MIN(BLOCK_WORDS, words - first) * sizeof(uint64_t));
        }
    }
}

bool bitset_equal(const Bitset *set, const Bitset *other)
{
    return memcmp(set->words, other->words, bitset_words(set) * sizeof(uint64_t)) == 0;
}

void bitset_unite(Bitset *set, const Bitset *other)
{
    const size_t with_blocks = bitset_words(set) + words_for(blocks_for(set->size));
    for (size_t i = 0; i < with_blocks; i++)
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
