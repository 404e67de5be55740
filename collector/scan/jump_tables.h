/* Reads the table of a switch or of a computed goto. */
#pragma once

#include "collector/scan/module_code.h"
#include "register_values.h"

/* Where the jump at `jump` may lead, given its target: uint64_t, ascending, for g_array_unref(). It
 * is NULL if that comes from no table of labels. No bounds check is relied on, so it may have too
 * many. */
GArray *jump_table_read(const ModuleCode *code, uint64_t jump, RegisterValue target);
