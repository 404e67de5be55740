#include "preload/footprint.h"

#include "preload/kernel.h"

#include <sys/mman.h>
#include <sys/resource.h>

/* Read each time, as the program or another process may have changed it. */
static rlim_t least_limit(void)
{
    struct rlimit space = {.rlim_cur = RLIM_INFINITY}, data = space;
    KERNEL(prlimit64, 0, RLIMIT_AS, NULL, &space);
    KERNEL(prlimit64, 0, RLIMIT_DATA, NULL, &data);
    return space.rlim_cur < data.rlim_cur ? space.rlim_cur : data.rlim_cur;
}

bool footprint_is_limited(void)
{
    return least_limit() != RLIM_INFINITY;
}

bool footprint_reserve(Budget *budget, size_t bytes, size_t share)
{
    if (atomic_fetch_add(budget, bytes) + bytes <= least_limit() / share)
        return true;
    *budget -= bytes;
    return false;
}

/* This advice is refused for locked memory alone. Asking first keeps munlock from a program whose
 * inherited seccomp filter would kill it for that. */
void footprint_unlock(const void *start, size_t bytes)
{
    if (KERNEL(madvise, (const char *)start + bytes - 1 - (bytes - 1) % PAGE_BYTES, PAGE_BYTES,
               MADV_DONTNEED) == -EINVAL)
        KERNEL(munlock, start, bytes);
}
