/* Reads the memory that a call of the program points to, and never faults.
 *
 * The kernel answers EFAULT where a load would kill the program. So the shim loads only from memory
 * that must be there, and has the kernel copy the rest. */
#pragma once

#include "preload/state.h"
#include "preload/text.h"

#pragma GCC visibility push(hidden)

typedef enum {
    /* The call has yet to be made, so the program must keep the memory. The pointer may be bad. */
    MEMORY_UNCHECKED,
    /* The kernel has just used the memory, and no other thread can know that it is done. */
    MEMORY_HELD,
    /* The bytes have been sent, and a thread that has seen the reply may have unmapped them. */
    MEMORY_RELEASED,
} MemoryState;

typedef struct {
    MemoryState state;
    /* The numbers of the last pages that were found readable, or 0. Reads alternate between a
     * vector and its buffers. */
    uintptr_t good_pages[2];
} MemoryReader;

/* Whether these bytes, a page of them at most, may be read in place. */
bool program_memory_can_load(MemoryReader *reader, const void *from, size_t size);

/* Has the kernel copy them. False if any is unreadable, or a sandbox forbids it. */
bool program_memory_fetch(void *to, const void *from, size_t size);

/* Copies them in whichever of those ways is safe. */
INLINE bool program_memory_read(MemoryReader *reader, void *to, const void *from, size_t size)
{
    if (!program_memory_can_load(reader, from, size))
        return program_memory_fetch(to, from, size);
    if (__builtin_constant_p(size))
        __builtin_memcpy(to, from, size);
    else
        bytes_copy(to, from, size);
    return true;
}

/* The state of a call's memory once the real function has returned. */
MemoryState program_memory_after(bool is_send);

/* These are told of each mmap and mremap, and of each clone that shares memory unknown to libc. */
void program_memory_note_mapping(RowId id, const uint64_t *arguments, uint64_t result);
void program_memory_note_clone(void);

/* It is told of each file that was mapped before an attach. */
void program_memory_note_file(uintptr_t start, uint64_t bytes);

#pragma GCC visibility pop
