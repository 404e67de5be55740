/* Knows a stack again without walking it.
 *
 * A walk is decided by the words that it reads, and each word decides where the next is read. So
 * the stacks seen so far form a tree of those words, innermost first. A Branch is a run of them,
 * from where it leaves an older branch to the end of one stack. Places and stack addresses are
 * relative to the wrapper's frame, so all threads share the tree; branches never change, so they
 * need no lock. */
#pragma once

#include "preload/bounds.h"
#include "preload/machine.h"
#include "preload/rules.h"

#pragma GCC visibility push(hidden)

typedef struct {
    uint32_t offset;
    int32_t relative; /* -1 if `value` is relative to the frame, else 0 */
    uint64_t value;
} Check;

enum {
    BRANCH_RELATIVE = 1 << 0,  /* some check is */
    BRANCH_GENERATED = 1 << 1, /* its stack ends in code outside any module */
};

typedef struct Branch {
    struct Branch *next;
    const Check *from; /* the check that read `value` instead; NULL for the first return address */
    uint64_t value;
    uint32_t stack;
    uint32_t epoch; /* if not 0, the branch holds only while this is rules_epoch */
    uint32_t reach; /* its largest offset */
    uint16_t count;
    uint16_t flags;
    Check checks[];
} Branch;

enum { BRANCH_BUCKET_BITS = 15 };
extern _Atomic(Branch *) branch_buckets[1 << BRANCH_BUCKET_BITS];

INLINE _Atomic(Branch *) *branch_bucket(const Check *from, uint64_t value)
{
    const uint64_t hash = (value + ((uintptr_t)from << 8)) * 0x9e3779b97f4a7c15;
    return &branch_buckets[hash >> (64 - BRANCH_BUCKET_BITS)];
}

INLINE bool branch_is_stale(const Branch *branch)
{
    return branch->epoch && branch->epoch != RELAXED(rules_epoch);
}

INLINE const Branch *branch_find(const Check *from, uint64_t value)
{
    const Branch *branch = atomic_load_explicit(branch_bucket(from, value), memory_order_acquire);
    while (branch && (branch->value != value || branch->from != from))
        branch = branch->next;
    return branch && !branch_is_stale(branch) ? branch : NULL;
}

/* The id of the stack above a wrapper's frame: recognised, or else walked. */
uint32_t recognise_stack(const Frame *frame);

/* Adds the stack that these checks decided. The first is of the frame's return address. */
void recognise_add(const Check *checks, uint32_t count, uint32_t stack, uint32_t epoch,
                   bool generated);

/* Whether recognise_add has memory left. */
bool recognise_has_room(void);

#pragma GCC visibility pop
