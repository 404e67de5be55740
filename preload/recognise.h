/* Knows a stack again without walking it.
 *
 * A walk is decided by the words that it reads, and each word decides where the next is read. So
 * the stacks seen so far form a tree of those words, innermost first. A branch is a run of them,
 * from where it leaves an older branch to the end of one stack. Places and stack addresses are
 * relative to the wrapper's frame, so all threads share the tree; it only grows, so it needs no
 * lock. */
#pragma once

#include "preload/machine.h"

#pragma GCC visibility push(hidden)

/* In an offset: the value is an address in the stack, and is relative to the frame too. */
enum { CHECK_RELATIVE = 1 };

typedef struct {
    uint32_t offset;
    /* The first branch that left from here, in Checks from here; or 0. It spares most lookups a
     * cache miss in the hash table. */
    _Atomic int32_t shortcut;
    uint64_t value;
} Check;

/* The id of the stack above a wrapper's frame: recognised, or else walked. */
uint32_t recognise_stack(const Frame *frame);

/* Adds the stack that these checks decided; the first is of the frame's return address. Unless
 * `epoch` is 0, it holds only while that is rules_epoch. `generated` is whether it ends in code
 * outside any module. */
void recognise_add(const Check *checks, uint32_t count, uint32_t stack, uint32_t epoch,
                   bool generated);

/* Whether recognise_add has memory left. */
bool recognise_has_room(void);

/* Forgets every stack. No other thread may be looking for one. */
void recognise_reset(void);

#pragma GCC visibility pop
