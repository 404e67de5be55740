#include "preload/own_memory.h"

#include "preload/kernel.h"

#include <sys/mman.h>
#include <sys/resource.h>

/* The linker's names for the bounds of the shim's own image. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char _end[] __attribute__((visibility("hidden")));

/* Read each time, as the program or another process may have changed it. */
static rlim_t least_limit(void)
{
    struct rlimit space = {.rlim_cur = RLIM_INFINITY}, data = space;
    KERNEL(prlimit64, 0, RLIMIT_AS, NULL, &space);
    KERNEL(prlimit64, 0, RLIMIT_DATA, NULL, &data);
    return space.rlim_cur < data.rlim_cur ? space.rlim_cur : data.rlim_cur;
}

bool own_memory_is_limited(void)
{
    return least_limit() != RLIM_INFINITY;
}

bool own_memory_reserve(Quota *quota, size_t bytes, size_t share)
{
    if (atomic_fetch_add(quota, bytes) + bytes <= least_limit() / share)
        return true;
    *quota -= bytes;
    return false;
}

/* This advice is refused for locked memory alone. Asking first keeps munlock from a program whose
 * inherited seccomp filter would kill it for that. Otherwise the page is dropped, so it must be one
 * that is unused, or that comes back from its file. */
static bool is_locked(const void *page)
{
    return KERNEL(madvise, page, PAGE_BYTES, MADV_DONTNEED) == -EINVAL;
}

void own_memory_unlock(const void *start, size_t bytes)
{
    if (is_locked((const char *)start + bytes - 1 - (bytes - 1) % PAGE_BYTES))
        KERNEL(munlock, start, bytes);
}

PageRange own_memory_image(void)
{
    return (PageRange){(uintptr_t)__ehdr_start,
                       ((uintptr_t)_end + PAGE_BYTES - 1) & -(uintptr_t)PAGE_BYTES};
}

void own_memory_unlock_image(void)
{
    const PageRange image = own_memory_image();
    if (is_locked(__ehdr_start))
        KERNEL(munlock, image.start, image.end - image.start);
}

void *own_memory_map(size_t bytes)
{
    long address = KERNEL(mmap, 0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (address < 0)
        return NULL;
    own_memory_unlock((void *)address, bytes);
    return (void *)address;
}
