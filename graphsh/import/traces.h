/* Heddle's own traces as evidence for the call tree. */
#pragma once

#include "graphsh/model/builder.h"
#include "graphsh/traffic/address_map.h"

/* Adds the calls of all `traces`, merged by time. Warns if their clocks cannot be aligned. */
bool traces_read(const GPtrArray *traces, const AddressMap *address_map, TreeBuilder *builder,
                 GPtrArray *warnings, GError **error);

/* Adds a line to `warnings` for each thing that the trace lacks. */
void traces_list_flaws(const Trace *trace, const char *path, GPtrArray *warnings);
