#include "preload/program_memory.h"

#include "preload/kernel.h"
#include "preload/readable_memory.h"

#include <sys/mman.h>
#include <sys/single_threaded.h>
#include <sys/uio.h>

enum { BLOCK_BYTES = 64 << 10, BLOCK_BITS = 1 << 18, WORD_BITS = 64 };

/* A mapped file can be truncated at any moment, by any process. A bit is set for each block of
 * addresses in which the program has ever mapped one. Blocks 16 GB apart share a bit, and none is
 * cleared: a bit that is set in vain costs only a system call. */
static _Atomic uint64_t file_blocks[BLOCK_BITS / WORD_BITS];

static _Atomic bool has_cloned;

static bool may_be_file(uintptr_t address)
{
    const uintptr_t bit = address / BLOCK_BYTES % BLOCK_BITS;
    return RELAXED(file_blocks[bit / WORD_BITS]) >> bit % WORD_BITS & 1;
}

void program_memory_note_file(uintptr_t start, uint64_t bytes)
{
    const uintptr_t first = start / BLOCK_BYTES, last = (start + bytes - 1) / BLOCK_BYTES;
    for (uintptr_t block = first; block <= last && block - first < BLOCK_BITS; block++)
        if (!may_be_file(block * BLOCK_BYTES))
            file_blocks[block % BLOCK_BITS / WORD_BITS] |= UINT64_C(1) << block % WORD_BITS;
}

void program_memory_note_mapping(RowId id, const uint64_t *arguments, uint64_t result)
{
    if (result == (uint64_t)MAP_FAILED)
        return;
    if (id == ID_mmap && !(arguments[3] & MAP_ANONYMOUS))
        program_memory_note_file(result, arguments[1]);
    else if (id == ID_mremap && may_be_file(arguments[0]))
        program_memory_note_file(result, arguments[2]);
}

void program_memory_note_clone(void)
{
    has_cloned = true;
}

MemoryState program_memory_after(bool is_send)
{
    const bool is_alone = __libc_single_threaded && !RELAXED(has_cloned);
    return is_send && !is_alone ? MEMORY_RELEASED : MEMORY_HELD;
}

static bool is_readable(MemoryReader *reader, uintptr_t address)
{
    if (address / PAGE_BYTES != reader->good_page && !readable_memory_has(address) &&
        !kernel_can_read(address))
        return false;
    reader->good_page = address / PAGE_BYTES;
    return true;
}

bool program_memory_can_load(MemoryReader *reader, const void *from, size_t size)
{
    const uintptr_t first = (uintptr_t)from, last = first + size - 1;
    if (first < PAGE_BYTES || last < first)
        return false;
    /* Below this frame the program may have protected pages since the stack was learned. */
    const uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    if (frame >= self.stack_low && first >= frame && last < self.stack_top)
        return true;
    if (reader->state == MEMORY_RELEASED || may_be_file(first) || may_be_file(last))
        return false;
    return reader->state == MEMORY_HELD ||
           (is_readable(reader, first) && is_readable(reader, last));
}

bool program_memory_fetch(void *to, const void *from, size_t size)
{
    const struct iovec here = {to, size}, there = {(void *)from, size};
    /* The process's own id stops working for this when its first thread ends. */
    return KERNEL(process_vm_readv, self.tid, &here, 1, &there, 1) == (long)size;
}
