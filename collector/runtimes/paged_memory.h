/* Another process's memory. It caches the pages that it has read, so make a new one for each
 * snapshot. */
#pragma once

#include "preload/layout.h"

#include <sys/types.h>

enum { KEPT_PAGES = 16 };

/* Begin with zeros and a `tid`. */
typedef struct {
    pid_t tid;
    bool failed; /* some read has, and all later ones give 0 */
    uint64_t page_numbers[KEPT_PAGES];
    uint8_t pages[KEPT_PAGES][PAGE_BYTES];
} PagedMemory;

/* A little-endian number of 1 to 8 bytes. */
uint64_t paged_memory_load(PagedMemory *memory, uint64_t address, size_t bytes);

/* Whether the string at this address is `text`. */
bool paged_memory_has_text(PagedMemory *memory, uint64_t address, const char *text);
