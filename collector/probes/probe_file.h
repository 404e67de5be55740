/* The file that goes with a PROBE_ORDER_PATCH. */
#pragma once

#include "collector/probes/memory_map.h"
#include "collector/probes/probe_plan.h"

/* Each fills in the rest of `order`, whose bias and address are set, and returns a sealed memfd; or
 * it fails with -1. */
int probe_file_for_object(const char *name, const ProbeObject *object, const MemoryMap *map,
                          ProbeOrder *order, GError **error);

/* Has the loader call `hook` whenever its lists change. */
int probe_file_for_loader(Binary *loader, uint64_t debug_state, uint64_t hook, const MemoryMap *map,
                          ProbeOrder *order, GError **error);
