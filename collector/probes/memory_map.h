/* What /proc says of a process's mappings, for placing objects of stubs among them. */
#pragma once

#include "collector/capture/code.h"
#include "preload/probe_orders.h"

typedef struct MemoryMap MemoryMap;

/* It is empty if the process may not be read. */
MemoryMap *memory_map_read(pid_t pid);
void memory_map_free(MemoryMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MemoryMap, memory_map_free)

/* Where the object of stubs lies whose file's name begins with `prefix`, or 0. */
uint64_t memory_map_find_stubs(const MemoryMap *map, const char *prefix);

/* A free place for `bytes` that jumps from all of `module` can reach, or 0. It keeps as far as it
 * can from where the heap and the stack will grow. */
uint64_t memory_map_find_room(const MemoryMap *map, Extent module, uint64_t bytes);

/* Lists in `order` the mappings that hold these patches. False unless each is a file's code that is
 * private and not writable, as the loader leaves it. */
bool memory_map_cover(const MemoryMap *map, const ProbePatch *patches, ProbeOrder *order);
