/* Whether the memory below a thread's stack pointer is its own. A mapping does not show that: the
 * stacks of threads and coroutines lie side by side in one, or in the heap. */
#pragma once

#include "collector/ptrace/target.h"

/* False also for a stack whose bounds are unknown. `bytes` is less than a page. */
bool stack_has_room(const Target *target, uint64_t thread_pointer, uint64_t sp, size_t bytes);
