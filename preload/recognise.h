/* Knows a stack again without walking it.
 *
 * A walk is decided by the words that it reads, and each word decides where the next is read. So
 * the stacks seen so far form a tree of those words, innermost first. A branch is a run of them,
 * from where it leaves an older branch to the end of one stack. Places and stack addresses are
 * relative to the wrapper's frame, so all threads share the tree; it only grows, so it needs no
 * lock. It is searched only if successors.h has predicted wrongly. */
#pragma once

#include "preload/walk.h"

#pragma GCC visibility push(hidden)

/* The id of the stack above a wrapper's frame: recognised, or else walked. */
uint32_t recognise_stack(const WrapperFrame *frame);

/* The same if that needs no call and no vector register, and else STACK_UNKNOWN. */
uint32_t recognise_known_stack(const WrapperFrame *frame);

/* Forgets every stack. No other thread may be looking for one. */
void recognise_reset(void);

#pragma GCC visibility pop
