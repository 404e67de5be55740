#include "graphsh/model/instant_locks.h"

enum { TIME_BLOCK_INVOCATIONS = 2048 };

typedef bool InvocationTest(const CallTree *tree, InvocationId id);

/* Gathers the lowest bit of each of 8 bytes. */
static inline uint64_t pack_bytes(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return GUINT64_FROM_LE(word) * UINT64_C(0x0102040810204080) >> 56;
}

/* With its test inlined, the loop over a whole word's invocations is vectorised. */
__attribute__((always_inline)) static inline Bitset *find_where(const CallTree *tree,
                                                                InvocationTest *test)
{
    Bitset *found = bitset_new(tree_summary(tree)->invocations);
    const uint32_t whole_words = found->size / BITSET_WORD_BITS;
    for (uint32_t word = 0; word < whole_words; word++) {
        uint8_t passes[BITSET_WORD_BITS];
        for (uint32_t i = 0; i < BITSET_WORD_BITS; i++)
            passes[i] = test(tree, word * BITSET_WORD_BITS + i);
        uint64_t bits = 0;
        for (uint32_t i = 0; i < BITSET_WORD_BITS; i += CHAR_BIT)
            bits |= pack_bytes(passes + i) << i;
        bitset_add_word(found, word, bits);
    }
    for (InvocationId id = whole_words * BITSET_WORD_BITS; id < found->size; id++)
        if (test(tree, id))
            bitset_add(found, id);
    return found;
}

static inline bool is_recorded(const CallTree *tree, InvocationId id)
{
    return tree_call_of(tree, id) != NO_ID;
}

static inline bool is_no_instant_lock_call(const CallTree *tree, InvocationId id)
{
    return !tree_is_instant_lock_call(tree, id);
}

static void *find_recorded_calls(const CallTree *tree)
{
    return find_where(tree, is_recorded);
}

const Bitset *tree_recorded_calls(const CallTree *tree)
{
    static const TreeIndex index = {find_recorded_calls};
    return tree_index(tree, &index);
}

static void *find_other_calls(const CallTree *tree)
{
    Bitset *others = find_where(tree, is_no_instant_lock_call);
    bitset_intersect(others, tree_recorded_calls(tree));
    return others;
}

const Bitset *tree_calls_but_instant_locks(const CallTree *tree)
{
    static const TreeIndex index = {find_other_calls};
    return tree_index(tree, &index);
}

static void *find_call_extents(const CallTree *tree)
{
    CallExtent *extents = g_new0(CallExtent, tree_summary(tree)->threads + 1);
    BitsetWalk calls = bitset_walk(tree_recorded_calls(tree));
    for (InvocationId id; bitset_walk_next(&calls, &id);) {
        CallExtent *extent = &extents[tree_thread_of(tree, id)];
        if (G_UNLIKELY(extent->count++ == 0))
            extent->first = id;
        extent->last = id;
    }
    return extents;
}

const CallExtent *tree_call_extents(const CallTree *tree)
{
    static const TreeIndex index = {find_call_extents};
    return tree_index(tree, &index);
}

TimeBlock time_block_from(const CallTree *tree, InvocationId call)
{
    const InvocationId end = MIN(call + TIME_BLOCK_INVOCATIONS, tree_summary(tree)->invocations);
    InvocationId last = end - 1;
    while (tree_call_of(tree, last) == NO_ID)
        last--;
    return (TimeBlock){end, tree_start_ns(tree, last)};
}
