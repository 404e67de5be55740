/* Which of a module's Go functions the patterns of --at choose. */
#pragma once

#include "collector/symbols/module.h"

/* Their starts, as uint64_t. `patterns` may be NULL. Those that match nothing are added to
 * `unmatched`, unless that is NULL. */
GArray *chosen_functions_find(const Module *module, char *const *patterns, GPtrArray *unmatched);
