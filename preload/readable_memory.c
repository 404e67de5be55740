#include "preload/readable_memory.h"

#include "preload/kernel.h"

#include <sys/mman.h>

enum { BLOCK_BYTES = 256 << 10, REMEMBERED_BLOCKS = 1 << 13 };

extern void *__curbrk;

/* The numbers of blocks that are readable throughout, or 0. One may displace another. */
static _Atomic uint32_t blocks[REMEMBERED_BLOCKS];
HOT_DATA static _Atomic bool has_blocks;

static bool has_started;
/* UINTPTR_MAX again once the heap may have a hole. */
HOT_DATA static _Atomic uintptr_t heap_start = UINTPTR_MAX;

void readable_memory_start(void)
{
    const long end = KERNEL(brk, 0);
    heap_start = end > 0 ? (uintptr_t)end : UINTPTR_MAX;
    has_started = true;
}

static bool has_block(uintptr_t block)
{
    return RELAXED(has_blocks) && block && RELAXED(blocks[block % REMEMBERED_BLOCKS]) == block;
}

bool readable_memory_has(uintptr_t address)
{
    return (address >= RELAXED(heap_start) && address < (uintptr_t)__curbrk) ||
           has_block(address / BLOCK_BYTES);
}

static void forget(uintptr_t start, uint64_t bytes)
{
    const uintptr_t end = start + bytes, first = start / BLOCK_BYTES;
    if (end <= start)
        return;
    if (start < (uintptr_t)__curbrk && end > RELAXED(heap_start))
        heap_start = UINTPTR_MAX;
    const uintptr_t count = (end - 1) / BLOCK_BYTES - first + 1;
    for (uintptr_t i = 0; i < count && i < REMEMBERED_BLOCKS; i++) {
        _Atomic uint32_t *known = &blocks[(first + i) % REMEMBERED_BLOCKS];
        if (RELAXED(*known) - first < count)
            *known = 0;
    }
}

void readable_memory_before(RowId id, const uint64_t *arguments)
{
    if (id == ID_munmap || id == ID_mremap || id == ID_pkey_mprotect ||
        (id == ID_mprotect && !(arguments[2] & PROT_READ)) ||
        (id == ID_mmap && arguments[3] & MAP_FIXED))
        forget(arguments[0], arguments[1]);
    if (id == ID_mremap && arguments[3] & MREMAP_FIXED)
        forget(arguments[4], arguments[2]);
}

void readable_memory_after(RowId id, const uint64_t *arguments, uint64_t result)
{
    if (!has_started || id != ID_mmap || result == (uint64_t)MAP_FAILED ||
        !(arguments[2] & PROT_READ) ||
        (arguments[3] & (MAP_TYPE | MAP_ANONYMOUS | MAP_HUGETLB)) != (MAP_PRIVATE | MAP_ANONYMOUS))
        return;
    const uintptr_t first = (result + BLOCK_BYTES - 1) / BLOCK_BYTES;
    const uintptr_t end = (result + arguments[1]) / BLOCK_BYTES;
    if (first < end && !RELAXED(has_blocks))
        has_blocks = true;
    for (uintptr_t block = first;
         block < end && block - first < REMEMBERED_BLOCKS && block <= UINT32_MAX; block++)
        atomic_store_explicit(&blocks[block % REMEMBERED_BLOCKS], (uint32_t)block,
                              memory_order_relaxed);
}
