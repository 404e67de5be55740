#include "common/column.h"

#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LEAST_HUGE_BYTES = 4 << 20 };

void *column_advise(void *array)
{
    const size_t size = malloc_usable_size(array);
    if (size < LEAST_HUGE_BYTES)
        return array;
    /* The advice covers every page: realloc could not move a mapping that it had split. */
    const size_t before = (uintptr_t)array % (size_t)getpagesize();
    (void)madvise((char *)array - before, before + size, MADV_HUGEPAGE);
    return array;
}

GArray *column_array_sized_new(guint element_size, size_t count)
{
    /* GLib rounds the room up to a power of two, and refuses more than 32 bits' worth. */
    GArray *array =
        g_array_sized_new(false, false, element_size, (guint)MIN(count, G_MAXINT / element_size));
    column_advise(array->data);
    return array;
}
