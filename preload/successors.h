/* Predicts a call's stack from that of the thread's last call.
 *
 * A server runs the same calls in the same order for each request, and an unlock follows its lock.
 * So a stack that has twice followed another is expected to again. Its checks are then copied out
 * of the tree into one *whole* branch, which is fetched before it is needed and read in one run. A
 * prediction is only taken if every check holds, so a wrong one costs time and nothing else. */
#pragma once

#include "preload/stack_branch.h"

#pragma GCC visibility push(hidden)

enum { SUCCESSORS = 1 << 14 };

typedef struct {
    _Atomic(const StackBranch *) whole; /* NULL until `stack` has come a second time */
    _Atomic uint32_t stack;
} Successor;

/* By the former stack's id, so that stacks which were first seen together share pages. */
extern Successor successors[SUCCESSORS];
extern _Atomic bool successors_are_full;

INLINE Successor *successor_for(const Ring *ring)
{
    return &successors[ring->last_stack % SUCCESSORS];
}

INLINE uint32_t successors_advance(Ring *ring, uint32_t stack)
{
    enum { PREFETCHED_LINES = 8 };
    const uintptr_t next = (uintptr_t)RELAXED(successors[stack % SUCCESSORS].whole);
    if (next) {
#pragma GCC unroll 8
        for (uintptr_t line = 0; line < PREFETCHED_LINES; line++)
            __builtin_prefetch((const void *)(next + line * CACHE_LINE));
    }
    return ring->last_stack = stack;
}

/* The id of the stack above the frame if that is the expected one, and else STACK_UNKNOWN. */
INLINE uint32_t successors_match(const WrapperFrame *frame)
{
    Ring *ring = self.ring;
    const uintptr_t base = (uintptr_t)frame;
    const StackBranch *whole = LIKELY(ring) ? successor_for(ring)->whole : NULL;
    return LIKELY(whole && whole->value == frame->return_address && !branch_is_stale(whole) &&
                  branch_is_in_stack(whole, base) &&
                  branch_find_difference(whole, base) == branch_end(whole))
               ? successors_advance(ring, whole->stack)
               : STACK_UNKNOWN;
}

/* Makes the branch's whole one, unless memory has run out. Returns its stack. */
uint32_t successors_copy_out(StackBranch *last);

/* Learns that the stack which ends in `last` has come, and returns its id. If that needs a call
 * and `may_call` is false, it returns STACK_UNKNOWN. */
INLINE uint32_t successors_learn(StackBranch *last, bool may_call)
{
    Ring *ring = self.ring;
    if (UNLIKELY(!ring))
        return last->stack;
    Successor *successor = successor_for(ring);
    const uint32_t expected = RELAXED(successor->stack);
    if (expected == last->stack) {
        const StackBranch *whole = last->parent ? last->whole : last;
        if (!whole && !RELAXED(successors_are_full))
            return may_call ? successors_copy_out(last) : STACK_UNKNOWN;
        if (RELAXED(successor->whole) != whole)
            successor->whole = whole;
    } else if (!expected || thread_may_displace(ring)) {
        successor->whole = NULL;
        successor->stack = last->stack;
    }
    return successors_advance(ring, last->stack);
}

/* No other thread may be looking for a stack. */
void successors_reset(void);

#pragma GCC visibility pop
