#include "common/column.h"

#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LEAST_HUGE_BYTES = 4 << 20 };

void *column_advise(void *array)
{
    const size_t size = malloc_usable_size(array);
    if (size < LEAST_HUGE_BYTES)
        return array;
    /* All of its pages, or the mapping would be split and realloc could no longer move it. */
    const size_t before = (uintptr_t)array % (size_t)getpagesize();
    (void)madvise((char *)array - before, before + size, MADV_HUGEPAGE);
    return array;
}
