#include "preload/program_memory.h"

#include "preload/kernel.h"
#include "preload/readable_memory.h"

#include <sys/mman.h>
#include <sys/single_threaded.h>
#include <sys/uio.h>

enum { BLOCK_BYTES = 64 << 10, UNIT_BITS = 1 << 18, WORD_BITS = 64 };

/* A mapped file can be truncated at any moment, by any process. A bit is set for each unit of
 * addresses in which the program has ever mapped one. Units far apart share a bit, and none is
 * cleared: a bit that is set in vain costs a system call, or the bytes if a sandbox forbids that.
 */
typedef _Atomic uint64_t FileUnits[UNIT_BITS / WORD_BITS];

/* Only the blocks that a file fills are noted whole, since the program's buffers may lie next to
 * it. */
static FileUnits file_blocks, file_pages;

HOT_DATA static _Atomic bool has_cloned, has_file_blocks, has_file_pages;

static bool has_unit(const FileUnits units, uintptr_t unit)
{
    return RELAXED(units[unit % UNIT_BITS / WORD_BITS]) >> unit % WORD_BITS & 1;
}

static void add_units(FileUnits units, _Atomic bool *has_any, uintptr_t first, uintptr_t end)
{
    if (first < end && !RELAXED(*has_any))
        *has_any = true;
    for (uintptr_t unit = first; unit < end && unit - first < UNIT_BITS; unit++)
        if (!has_unit(units, unit))
            units[unit % UNIT_BITS / WORD_BITS] |= UINT64_C(1) << unit % WORD_BITS;
}

static void add_pages(uintptr_t start, uintptr_t end)
{
    add_units(file_pages, &has_file_pages, start / PAGE_BYTES, (end + PAGE_BYTES - 1) / PAGE_BYTES);
}

HOT static bool may_be_file(uintptr_t address)
{
    return (RELAXED(has_file_blocks) && has_unit(file_blocks, address / BLOCK_BYTES)) ||
           (RELAXED(has_file_pages) && has_unit(file_pages, address / PAGE_BYTES));
}

void program_memory_note_file(uintptr_t start, uint64_t bytes)
{
    const uintptr_t end = start + bytes;
    const uintptr_t first_block = (start + BLOCK_BYTES - 1) / BLOCK_BYTES;
    const uintptr_t end_block = end / BLOCK_BYTES;
    if (first_block >= end_block) {
        add_pages(start, end);
        return;
    }
    add_pages(start, first_block * BLOCK_BYTES);
    add_units(file_blocks, &has_file_blocks, first_block, end_block);
    add_pages(end_block * BLOCK_BYTES, end);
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

HOT static bool is_readable(MemoryReader *reader, uintptr_t address)
{
    const uintptr_t page = address / PAGE_BYTES;
    uintptr_t *good = reader->good_pages;
    if (page == good[0])
        return true;
    if (page != good[1] && !readable_memory_has(address) && !kernel_can_read(address))
        return false;
    good[1] = good[0];
    good[0] = page;
    return true;
}

HOT bool program_memory_can_load(MemoryReader *reader, const void *from, size_t size)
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
