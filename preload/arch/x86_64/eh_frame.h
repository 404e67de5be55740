/* Reads a return address's frame rule from the .eh_frame of a loaded module, without allocating.
 *
 * It knows only the instructions that compilers write for ordinary functions. The collector reads
 * the rest with libdw (call_frame.c), and checks each rule from here against its own. */
#pragma once

#include "rule.h"

#pragma GCC visibility push(hidden)

/* Nothing is loaded from a page before this has been asked about it. */
typedef bool CanRead(uintptr_t address);

/* `index` is the module's .eh_frame_hdr. False if the rule cannot be had this way. */
bool eh_frame_rule(uintptr_t index, uint64_t pc, CanRead *can_read, Rule *rule);

#pragma GCC visibility pop
