/* What a Go module's .gopclntab says of its functions: names, frame sizes, lines and inlined calls.
 * Addresses are the module's own. Any thread may use a table, and its strings are borrowed from it.
 */
#pragma once

#include <glib.h>
#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct GoTable GoTable;

/* NULL unless the file is of Go 1.16 or later. `fd` is borrowed until go_table_close(). */
GoTable *go_table_open(int fd, Elf *elf);
void go_table_close(GoTable *table);

typedef struct {
    const char *name;    /* as the linker spelled it */
    uint64_t start, end; /* with the padding that follows it */
    bool switches_stack; /* it sets the stack pointer, so its frame's size may not hold */
    uint64_t record;     /* for the table's own use */
} GoFunction;

/* In order of address. These fail for a damaged entry, and for C code. */
size_t go_table_count(const GoTable *table);
bool go_table_get(const GoTable *table, size_t index, GoFunction *function);
bool go_table_find(const GoTable *table, uint64_t address, GoFunction *function);
bool go_table_find_name(const GoTable *table, const char *name, GoFunction *function); /* slow */

/* How far the stack pointer is below the return address, before the instruction at `address`. */
bool go_table_frame_size(const GoTable *table, const GoFunction *function, uint64_t address,
                         uint32_t *size);

typedef struct {
    const char *name;
    const char *file; /* or "" */
    uint32_t line;
    uint32_t inlined_call; /* its number within the function, from 1; 0 for the function itself */
} GoPosition;

/* The GoPosition of the function, and then of each call that is inlined at `address`. */
GArray *go_table_positions(const GoTable *table, const GoFunction *function, uint64_t address);
