/* Reads what libdw does not tell of an entry of .eh_frame: its extent and its exception table. */
#pragma once

#include "collector/symbols/image.h"

typedef struct {
    uint64_t start, end;
    uint64_t exception_table; /* the LSDA's address, or 0 */
} UnwindExtent;

/* `address` is the FDE's own. */
bool unwind_entry_read(ElfImage *image, uint64_t address, UnwindExtent *extent);

/* A range of code, and what an exception that passes through it does. */
typedef struct {
    uint64_t start, end;
    uint64_t landing_pad; /* or 0 */
    uint64_t action;
} ExceptionRange;

/* Appends the entry's ExceptionRanges. */
bool unwind_entry_read_ranges(ElfImage *image, const UnwindExtent *extent, GArray *ranges);
