/* A run of the words by which a stack is known again, and its comparison with a live stack. */
#pragma once

#include "preload/rules.h"
#include "preload/walk.h"

typedef struct StackBranch {
    struct StackBranch *next;         /* in its bucket */
    const struct StackBranch *parent; /* NULL if `value` is the first return address */
    const WordCheck *from;            /* the parent's check that read `value` instead */
    uint64_t value;
    _Atomic(const struct StackBranch *) whole; /* see successors.h */
    uint32_t stack;
    uint32_t epoch;
    uint32_t reach; /* its largest offset */
    uint32_t count;
    bool relative; /* some check is */
    uint8_t traits;
    _Alignas(sizeof(WordCheck)) WordCheck checks[];
} StackBranch;

INLINE size_t branch_bytes(size_t checks)
{
    return sizeof(StackBranch) + checks * sizeof(WordCheck);
}

INLINE void branch_set_check(StackBranch *branch, uint32_t index, uint32_t offset, uint64_t value)
{
    branch->checks[index] = (WordCheck){.offset = offset, .value = value};
    branch->relative |= offset & CHECK_RELATIVE;
    branch->reach = offset > branch->reach ? offset : branch->reach;
}

INLINE const WordCheck *branch_end(const StackBranch *branch)
{
    return branch->checks + branch->count;
}

INLINE bool branch_is_stale(const StackBranch *branch)
{
    return UNLIKELY(branch->epoch) && branch->epoch != RELAXED(rules_epoch);
}

/* Whether all its places are known to lie in the thread's stack. */
INLINE bool branch_is_in_stack(const StackBranch *branch, uintptr_t base)
{
    return base >= self.stack_low && base + branch->reach < self.stack_top;
}

INLINE uintptr_t check_place(const WordCheck *check, uintptr_t base)
{
    return base + (check->offset & ~(uint32_t)CHECK_RELATIVE);
}

INLINE uint64_t check_read(const WordCheck *check, uintptr_t base)
{
    return *(const uint64_t *)check_place(check, base) -
           (check->offset & CHECK_RELATIVE ? base : 0);
}

/* The first check that fails, or the branch's end. The loads depend on nothing but the branch, so
 * the processor overlaps them. They still take effect in order: none is from a place that an
 * unequal word has ruled out. */
INLINE const WordCheck *branch_find_difference(const StackBranch *branch, uintptr_t base)
{
    const WordCheck *check = branch->checks, *end = branch_end(branch);
    if (branch->relative) {
        while (check < end && LIKELY(check_read(check, base) == check->value))
            check++;
        return check;
    }
#define DIFFERS(i) UNLIKELY(*(const uint64_t *)(base + check[i].offset) != check[i].value)
    for (; check + 3 < end; check += 4) {
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++)
            if (DIFFERS(i))
                return check + i;
    }
    while (check < end && !DIFFERS(0))
        check++;
    return check;
#undef DIFFERS
}

/* For caches that all threads share. They are seldom written, or two busy stacks would pass a line
 * from processor to processor. */
INLINE bool thread_may_displace(const Ring *ring)
{
    enum { CALLS_PER_DISPLACEMENT = 61 };
    return ring && RELAXED(ring->head) % CALLS_PER_DISPLACEMENT == 0;
}
