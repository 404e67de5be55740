/* Frame rules for Go's code, which has no .eh_frame. */
#pragma once

#include "collector/symbols/go_table.h"
#include "rule.h"

/* `pc` is a return address or, with `interrupted`, the next instruction to run. Either lies within
 * `function`, since Go ends no function with a call. */
Rule go_rule(const GoTable *table, const GoFunction *function, uint64_t pc, bool interrupted);
