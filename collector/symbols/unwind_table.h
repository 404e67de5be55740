/* One section of unwind data. libdw finds the row for an address, but not where the entry that
 * holds it starts, which is all that a stripped function has for an identity. */
#pragma once

#include "call_frame.h"

#include <elfutils/libdw.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct UnwindTable UnwindTable;

/* NULL if the file has no such data. `elf` must outlive the table. */
UnwindTable *unwind_table_open_eh_frame(Elf *elf);
UnwindTable *unwind_table_open_debug_frame(Elf *elf);
void unwind_table_close(UnwindTable *table);

/* The row that covers `address`, to be freed, or NULL. */
Dwarf_Frame *unwind_table_row(UnwindTable *table, uint64_t address);

/* That row as a rule, which is RULE_CUT if there is none. */
Rule unwind_table_rule(UnwindTable *table, uint64_t address);

/* Cold parts and signal trampolines have entries too, but begin within a frame. */
bool unwind_table_begins_function(UnwindTable *table, uint64_t address);

/* The start of the last entry that starts at or before `address`, or 0. */
uint64_t unwind_table_entry_start(const UnwindTable *table, uint64_t address);

/* Where the entries start: uint64_t, ascending. Borrowed. */
const GArray *unwind_table_starts(const UnwindTable *table);

/* Where the entry with this index among the starts is loaded, or 0 if the linker made no index. */
uint64_t unwind_table_entry_address(const UnwindTable *table, guint index);
