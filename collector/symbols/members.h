/* Finds the members of a module's variables in DWARF. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>
#include <stdbool.h>

typedef struct Members Members;

/* `dwarf` outlives the result. */
Members *members_new(Dwarf *dwarf);
void members_free(Members *members);

typedef struct {
    uint64_t address;
    bool is_local; /* to a function. Those take longer to find. */
} VariablePlace;

/* Appends the path to `offset` within a variable: ".queues[2].mutex". It stops at a union, as the
 * lock types are, and leaves out last steps that are the whole of what holds them. Returns what is
 * left of the offset. */
uint64_t members_append_path(Members *members, VariablePlace variable, uint64_t offset,
                             GString *path);

/* The same within what a pointer leads to: "->queue.mutex". Past its end, all of `offset` is left.
 */
uint64_t members_append_pointee_path(Members *members, VariablePlace pointer, uint64_t offset,
                                     GString *path);

/* The size of what a pointer leads to, or 0 if that is unknown. */
uint64_t members_pointee_size(Members *members, VariablePlace pointer);
