#include "graphsh/model/ranked_set.h"

RankedSet ranked_set_new(Bitset *elements)
{
    RankedSet set = {elements, g_new(uint32_t, bitset_words(elements)), 0};
    for (size_t word = 0; word < bitset_words(elements); word++) {
        set.before[word] = set.count;
        set.count += count_bits(elements->words[word]);
    }
    return set;
}

void ranked_set_clear(RankedSet *set)
{
    g_free(set->elements);
    g_free(set->before);
}
