/* Which memory a walk may read. Unwind data can be wrong, above all where code switches stacks, and
 * a wrong load would kill the program. */
#pragma once

#include "preload/state.h"

#pragma GCC visibility push(hidden)

uintptr_t bounds_learn(uintptr_t sp);

/* How far up from a live stack pointer memory is known to be readable. */
INLINE uintptr_t bounds_end(uintptr_t sp)
{
    return LIKELY(sp >= self.stack_low && sp < self.stack_top) ? self.stack_top : bounds_learn(sp);
}

typedef struct {
    uintptr_t start, end;
} Window;

/* Whether the word at `address` can be read. If so the window, which was readable, now has it. */
bool bounds_admit(Window *window, uintptr_t address);

#pragma GCC visibility pop
