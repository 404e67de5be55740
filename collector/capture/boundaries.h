/* The shim's table of boundaries, as a trace has it. */
#pragma once

#include "collector/trace/writer.h"
#include "preload/boundaries.h"

/* Adds them all, each under its RowId, and fills in the function of each. */
void boundaries_write(TraceWriter *writer, FunctionId functions[BOUNDARY_COUNT]);

/* The boundary whose wrapper in the shim has this name, or NO_ID. */
BoundaryId boundaries_find_wrapper(const char *function_name);

/* From "lock,thread" to Group bits. */
bool boundaries_parse_groups(const char *list, uint32_t *groups, GError **error);
