/* Turns a row of DWARF unwind data into a rule for x86-64. */
#pragma once

#include "preload/rule.h"

#include <elfutils/libdw.h>

/* `pc` is the value of rip in that frame. RULE_CUT if no rule says exactly what the row does. */
Rule frame_rule(Dwarf_Frame *row, uint64_t pc);
