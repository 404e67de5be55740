/* Memory that is known to be readable without asking the kernel: the heap that brk extends, and the
 * anonymous mappings that the program, or an allocator other than libc's, has made through libc. */
#pragma once

#include "preload/state.h"

#pragma GCC visibility push(hidden)

/* Until this is called nothing is known. The wrappers must see all of the program's calls, so it is
 * not for an attach. */
void readable_memory_start(void);

bool readable_memory_has(uintptr_t address);

/* These are given each call that maps, unmaps or protects memory, by its row. */
void readable_memory_before(RowId id, const uint64_t *arguments);
void readable_memory_after(RowId id, const uint64_t *arguments, uint64_t result);

#pragma GCC visibility pop
