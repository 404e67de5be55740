/* What the calls that map and unmap memory do to shared memory. The shim goes by this, and so does
 * the collector where there is no shim. `id` is the `detail` of the call's row. */
#pragma once

#include "preload/boundaries.h"
#include "preload/layout.h"

#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { MAX_MAPPING_CHANGES = 2 };

static inline MappingChange mapping_change(MappingEffect effect, uint64_t start, uint64_t bytes)
{
    const uint64_t end = (start + bytes + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
    return (MappingChange){start, end, effect, .fd = -1};
}

/* The row that stands for a system call, or ROW_COUNT if that maps and unmaps nothing. */
static inline RowId mapping_row_of_system_call(long number)
{
    return number == SYS_mmap     ? ID_mmap
           : number == SYS_munmap ? ID_munmap
           : number == SYS_mremap ? ID_mremap
           : number == SYS_shmat  ? ID_shmat
           : number == SYS_shmdt  ? ID_shmdt
                                  : ROW_COUNT;
}

/* Whether a call can make or remove a shared mapping. */
static inline bool mapping_call_matters(RowId id, const uint64_t *arguments)
{
    return id != ID_mmap || arguments[3] & (MAP_SHARED | MAP_FIXED);
}

/* What munmap removes is noted before the call, since another thread may map something there as
 * soon as it has been made. */
static inline bool mapping_change_before(RowId id, const uint64_t *arguments, MappingChange *change)
{
    *change = mapping_change(MAPPING_REMOVED, arguments[0], arguments[1]);
    return id == ID_munmap && change->start % PAGE_BYTES == 0 && change->start < change->end;
}

/* Returns how many of `changes` it has filled in. */
static inline unsigned mapping_changes_after(RowId id, const uint64_t *arguments, uint64_t result,
                                             MappingChange changes[MAX_MAPPING_CHANGES])
{
    const bool has_address = result != (uint64_t)MAP_FAILED;
    switch (id) {
    case ID_mmap:
        changes[0] = mapping_change(arguments[3] & MAP_SHARED ? MAPPING_SHARED : MAPPING_REMOVED,
                                    result, arguments[1]);
        changes[0].fd = arguments[3] & MAP_ANONYMOUS ? -1 : (int32_t)arguments[4];
        return has_address;
    case ID_munmap:
        changes[0] = mapping_change(MAPPING_CHANGED, arguments[0], arguments[1]);
        return (int)result != 0;
    case ID_mremap:
        changes[0] = mapping_change(MAPPING_CHANGED, arguments[0], arguments[1]);
        changes[1] = mapping_change(MAPPING_CHANGED, result, arguments[2]);
        return has_address ? 2 : 0;
    case ID_shmat:
        changes[0] = mapping_change(MAPPING_SHARED, result, 1);
        return has_address;
    case ID_shmdt:
        changes[0] = (MappingChange){arguments[0], UINT64_MAX, MAPPING_CHANGED, .fd = -1};
        return (int)result == 0;
    case ID_sem_open:
        changes[0] = mapping_change(MAPPING_SHARED, result, 1);
        return result != 0;
    case ID_sem_close:
        changes[0] = mapping_change(MAPPING_CHANGED, arguments[0], 1);
        return (int)result == 0;
    default:
        return 0;
    }
}
