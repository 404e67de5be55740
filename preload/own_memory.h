/* Keeps the shim's memory from using up the program's limits. */
#pragma once

#include "preload/state.h"

#pragma GCC visibility push(hidden)

/* Whether the program has a limit on its address space or its data. */
bool own_memory_is_limited(void);

/* Zeroed private memory, or NULL. */
void *own_memory_map(size_t bytes);

/* The bytes that are reserved for one purpose. */
typedef _Atomic size_t Quota;

/* For memory that the shim can do without, at a cost in speed. False if the quota would come to
 * more than one part in `share` of the program's limit. */
bool own_memory_reserve(Quota *quota, size_t bytes, size_t share);

/* Takes a mapping out of the program's locked memory, if mlockall has put it there. It must be
 * shared, or not yet written to. */
void own_memory_unlock(const void *start, size_t bytes);

typedef struct {
    uintptr_t start, end;
} PageRange;

/* The pages of libheddle.so itself. */
PageRange own_memory_image(void);
void own_memory_unlock_image(void);

#pragma GCC visibility pop
