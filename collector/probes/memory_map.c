#include "collector/probes/memory_map.h"

#include "collector/capture/mapped_code.h"
#include "collector/os/procfs.h"
#include "common/arrays.h"

/* The usual vm.mmap_min_addr. */
#define LOWEST_ADDRESS UINT64_C(0x10000)
/* A little less than a 32-bit displacement reaches. */
#define REACH ((UINT64_C(1) << 31) - (1 << 20))

struct MemoryMap {
    char *text;
    GArray *mappings; /* MappedCode, ascending; their paths point into `text` */
};

MemoryMap *memory_map_read(pid_t pid)
{
    MemoryMap *map = g_new(MemoryMap, 1);
    *map = (MemoryMap){procfs_read("%d/maps", procfs_living_thread(pid)), ARRAY_OF(MappedCode)};
    char *rest = map->text;
    for (char *line; (line = strsep(&rest, "\n"));) {
        MappedCode mapping = {0};
        if (mapped_code_parse(line, &mapping))
            g_array_append_val(map->mappings, mapping);
    }
    return map;
}

void memory_map_free(MemoryMap *map)
{
    g_free(map->text);
    g_array_unref(map->mappings);
    g_free(map);
}

uint64_t memory_map_find_stubs(const MemoryMap *map, const char *prefix)
{
    FOR_EACH(const MappedCode, mapping, map->mappings)
        if (mapping->is_executable && mapped_code_is_stubs(mapping->path) &&
            g_str_has_prefix(mapping->path + strlen(MEMFD_PATH_PREFIX), prefix))
            return mapping->start;
    return 0;
}

/* Best is just below the module. Above an executable lies its heap, so there farthest is best. */
uint64_t memory_map_find_room(const MemoryMap *map, Extent module, uint64_t bytes)
{
    const uint64_t lowest = MAX(module.end, REACH + LOWEST_ADDRESS) - REACH;
    const uint64_t highest = (module.start + REACH) & -(uint64_t)PAGE_BYTES;
    uint64_t below = 0, above = 0, gap_start = 0;
    FOR_EACH(const MappedCode, next, map->mappings) {
        const uint64_t end = MIN(next->start, highest);
        if (end >= MAX(gap_start, lowest) + bytes && !g_str_equal(next->path, "[stack]") &&
            !g_str_equal(next->path, "[vsyscall]"))
            *(end <= module.start ? &below : &above) = end - bytes;
        gap_start = next->end;
    }
    return below ?: above;
}

bool memory_map_cover(const MemoryMap *map, const ProbePatch *patches, ProbeOrder *order)
{
    const ProbePatch *patch = patches, *end = patches + order->patch_count;
    size_t count = 0;
    FOR_EACH(const MappedCode, mapping, map->mappings) {
        if (patch == end || patch->address >= mapping->end)
            continue;
        if (patch->address + patch->size <= mapping->start || !mapping->is_executable ||
            mapping->is_writable || mapping->is_shared || count == MAX_CODE_MAPPINGS)
            return false;
        order->mappings[count].start = mapping->start;
        order->mappings[count++].end = mapping->end;
        while (patch < end && patch->address + patch->size <= mapping->end)
            patch++;
    }
    return patch == end;
}
