#include "collector/capture/writable_memory.h"

#include "collector/capture/code.h"
#include "collector/capture/mapped_code.h"
#include "collector/os/procfs.h"
#include "common/arrays.h"
#include "common/order.h"

/* A heap may have grown by this much since the mappings were read. */
enum { GROWTH_BYTES = 64 << 20 };
enum { LEAST_INTERVAL_US = 10 * 1000, MOST_INTERVAL_US = 1000 * 1000 };

void writable_memory_clear(WritableMemory *memory)
{
    g_clear_pointer(&memory->writable, g_array_unref);
    g_clear_pointer(&memory->constant, g_array_unref);
}

static void read_mappings(WritableMemory *memory, pid_t pid)
{
    g_autofree char *maps = procfs_read("%d/maps", pid);
    if (!maps || !*maps)
        return;
    writable_memory_clear(memory);
    memory->writable = ARRAY_OF(Extent);
    memory->constant = ARRAY_OF(Extent);
    for (char *rest = maps, *line; (line = strsep(&rest, "\n"));) {
        MappedCode mapped;
        if (!mapped_code_parse(line, &mapped))
            continue;
        const Extent extent = {mapped.start, mapped.end};
        if (mapped.is_writable)
            g_array_append_val(memory->writable, extent);
        else if (mapped.inode)
            g_array_append_val(memory->constant, extent);
    }
}

static bool is_within(const GArray *extents, uint64_t address, uint64_t margin)
{
    const guint index = BISECT(middle, 0, extents->len,
                               g_array_index(extents, Extent, middle).end + margin <= address);
    return index < extents->len && g_array_index(extents, Extent, index).start <= address + margin;
}

static bool is_near_writable(const WritableMemory *memory, uint64_t address)
{
    return memory->writable && is_within(memory->writable, address, GROWTH_BYTES);
}

bool writable_memory_may_hold(WritableMemory *memory, pid_t pid, uint64_t address)
{
    /* Most values below 4 GiB are numbers, and what a program maps there it maps early. */
    const bool may_be_new = !memory->writable || address > UINT32_MAX;
    if (pid && may_be_new && !is_near_writable(memory, address) &&
        g_get_monotonic_time() >= memory->next_reading_us) {
        read_mappings(memory, pid);
        const int64_t interval_us = is_near_writable(memory, address) ? 0 : 4 * memory->interval_us;
        memory->interval_us = CLAMP(interval_us, LEAST_INTERVAL_US, MOST_INTERVAL_US);
        memory->next_reading_us = g_get_monotonic_time() + memory->interval_us;
    }
    return !memory->writable ||
           (is_near_writable(memory, address) && !is_within(memory->constant, address, 0));
}
