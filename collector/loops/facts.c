#include "collector/loops/facts.h"

/* How many facts of each list are compared with those of the other, and how far back they may
 * meet. The second keeps a long chain of tests that all lead to one block from taking quadratic
 * time. */
enum { MAX_COMPARED = 6, MAX_SEARCHED = 256 };

static uint32_t length_of(const Fact *facts)
{
    return facts ? facts->length : 0;
}

static const Fact *prepend(Values *values, Fact fact, const Fact *older)
{
    Fact *copy = values_allocate(values, sizeof *copy);
    *copy = fact;
    copy->older = older;
    copy->length = length_of(older) + 1;
    return copy;
}

static bool can_tell(FlagEffect kind, FlagTest test)
{
    if (kind == FLAGS_LOST || kind == FLAGS_KEPT || test == TEST_UNKNOWN)
        return false;
    if (test == TEST_EQUAL || test == TEST_NEGATIVE || kind == FLAGS_COMPARE_OPERANDS)
        return true;
    if (test == TEST_BELOW)
        return kind == FLAGS_COMPARE_BY_ADDING;
    return kind != FLAGS_OF_RESULT && test != TEST_ABOVE;
}

const Fact *facts_add(Values *values, const Fact *facts, const Flags *flags, Condition condition)
{
    const FlagTest test = condition.test;
    if (!can_tell(flags->kind, test))
        return facts;
    condition.is_negated ^= test == TEST_BELOW && flags->kind == FLAGS_COMPARE_BY_ADDING;
    Value left = flags->left, right = flags->right;
    if (test == TEST_NEGATIVE) {
        left = value_subtract(values, left, right);
        right = value_constant(0);
    }
    const bool is_reversed = (test == TEST_GREATER || test == TEST_ABOVE) != condition.is_negated;
    Fact fact = {test == TEST_EQUAL ? (condition.is_negated ? FACT_UNEQUAL : FACT_EQUAL)
                                    : (condition.is_negated ? FACT_AT_MOST : FACT_LESS),
                 .is_signed = test == TEST_LESS || test == TEST_GREATER || test == TEST_NEGATIVE,
                 .bits = flags->bits,
                 .left = value_simplify(values, is_reversed ? right : left, flags->bits),
                 .right = value_simplify(values, is_reversed ? left : right, flags->bits)};
    if (!fact.left.sum && !fact.right.sum)
        return facts;
    /* A comparison of small numbers holds at every width, so it serves more questions. */
    if (MAX(value_most(fact.left), value_most(fact.right)) <= low_mask(fact.bits) >> fact.is_signed)
        fact.bits = 64;
    fact.difference =
        value_simplify(values, value_subtract(values, fact.right, fact.left), fact.bits);
    return prepend(values, fact, facts);
}

const Fact *facts_add_loop(Values *values, const Fact *facts, Rounds *rounds)
{
    return prepend(values, (Fact){FACT_IN_LOOP, .rounds = rounds}, facts);
}

static bool are_alike(const Fact *one, const Fact *other)
{
    return one->kind == other->kind && one->is_signed == other->is_signed &&
           one->bits == other->bits && one->rounds == other->rounds &&
           value_equal(one->left, other->left) && value_equal(one->right, other->right);
}

/* Compilers copy a test into each branch before it, so lists may agree after they have parted. */
const Fact *facts_in_common(Values *values, const Fact *one, const Fact *other)
{
    const Fact *at[2] = {one, other}, *own[2][MAX_COMPARED];
    uint32_t counts[2] = {0};
    for (uint32_t searched = 0; at[0] != at[1]; searched++) {
        const bool side = length_of(at[1]) > length_of(at[0]);
        if (searched == MAX_SEARCHED || !at[side])
            return NULL;
        if (counts[side] < MAX_COMPARED)
            own[side][counts[side]++] = at[side];
        at[side] = at[side]->older;
    }
    const Fact *common = at[0];
    for (uint32_t i = counts[0]; i-- > 0;) {
        bool is_shared = false;
        for (uint32_t j = 0; j < counts[1]; j++)
            is_shared |= are_alike(own[0][i], own[1][j]);
        if (is_shared)
            common = prepend(values, *own[0][i], common);
    }
    return common;
}
