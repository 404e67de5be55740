#include "preload/bad_pointers.h"

#include "preload/kernel.h"

#include <errno.h>

/* `good_page` is the number of the last page that passed, or 0. */
static bool faults(const void *byte, uintptr_t *good_page)
{
    const uintptr_t page = (uintptr_t)byte / PAGE_BYTES;
    if (page == 0 || (page != *good_page && kernel_probe(page * PAGE_BYTES) == -EFAULT))
        return true;
    *good_page = page;
    return false;
}

static bool bytes_fault(const char *bytes, size_t size, uintptr_t *good_page)
{
    for (size_t at = 0; at < size; at++)
        if (faults(bytes + at, good_page))
            return true;
    return false;
}

static bool text_faults(const char *text, uintptr_t *good_page)
{
    for (; !faults(text, good_page); text++)
        if (!*text)
            return false;
    return true;
}

bool is_bad_buffer(const void *bytes, size_t size)
{
    return bytes_fault(bytes, size, &(uintptr_t){0});
}

bool is_bad_string(const char *text)
{
    return text_faults(text, &(uintptr_t){0});
}

bool is_bad_string_array(char *const *texts)
{
    if (!texts)
        return false;
    uintptr_t array_page = 0, text_page = 0;
    for (; !bytes_fault((const char *)texts, sizeof *texts, &array_page); texts++) {
        if (!*texts)
            return false;
        if (text_faults(*texts, &text_page))
            break;
    }
    return true;
}
