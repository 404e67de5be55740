#include "collector/runtimes/paged_memory.h"

#include "collector/os/procfs.h"

static uint8_t load_byte(PagedMemory *memory, uint64_t address)
{
    const uint64_t number = address / PAGE_BYTES, index = number % KEPT_PAGES;
    if (!number || memory->page_numbers[index] != number) {
        memory->failed = procfs_read_memory(memory->tid, number * PAGE_BYTES, memory->pages[index],
                                            PAGE_BYTES) != PAGE_BYTES;
        memory->page_numbers[index] = number;
    }
    return memory->pages[index][address % PAGE_BYTES];
}

uint64_t paged_memory_load(PagedMemory *memory, uint64_t address, size_t bytes)
{
    uint64_t value = 0;
    while (bytes-- > 0 && !memory->failed)
        value = value << 8 | load_byte(memory, address + bytes);
    return memory->failed ? 0 : value;
}

bool paged_memory_has_text(PagedMemory *memory, uint64_t address, const char *text)
{
    for (; address && paged_memory_load(memory, address, 1) == (uint8_t)*text; address++)
        if (!*text++)
            return !memory->failed;
    return false;
}
