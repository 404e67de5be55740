/* Puts traces on one clock. Those of one host share its monotonic clock. Hosts start from their
 * wall clocks, and are then moved so that no message arrives before it was sent. */
#pragma once

#include "graphsh/traffic/address_map.h"
#include "trace/trace.h"

/* When each trace began, counting from the earliest. The caller frees the array. Adds a line to
 * `warnings` if messages contradict every alignment, or are too doubtful to give one. */
uint64_t *clocks_align(const GPtrArray *traces, const AddressMap *address_map, GPtrArray *warnings);

/* The same by the wall clocks alone, without a look at any call. */
uint64_t *clocks_place_roughly(const GPtrArray *traces);
