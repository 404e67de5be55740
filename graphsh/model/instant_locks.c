#include "graphsh/model/instant_locks.h"

static void *find_other_calls(const CallTree *tree)
{
    Bitset *others = bitset_new(tree_summary(tree)->invocations);
    for (size_t word = 0; word < bitset_words(others); word++) {
        const InvocationId first = (InvocationId)(word * BITSET_WORD_BITS);
        uint64_t bits = 0;
        for (InvocationId id = MIN(first + BITSET_WORD_BITS, others->size); id-- > first;)
            bits = bits << 1 |
                   (tree_call_of(tree, id) != NO_ID && !tree_is_instant_lock_call(tree, id));
        bitset_add_word(others, word, bits);
    }
    return others;
}

const Bitset *tree_calls_but_instant_locks(const CallTree *tree)
{
    static const TreeIndex index = {find_other_calls};
    return tree_index(tree, &index);
}

uint64_t tree_block_latest_ns(const CallTree *tree, InvocationId first)
{
    for (InvocationId id = MIN(first + TIME_BLOCK, tree_summary(tree)->invocations); id-- > first;)
        if (tree_call_of(tree, id) != NO_ID)
            return tree_start_ns(tree, id);
    return 0;
}
