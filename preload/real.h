/* The functions that the program would have called without the shim.
 *
 * They are found by reading the loader's tables, since dlsym takes the loader's lock, allocates,
 * and discards a pending dlerror message. */
#pragma once

#include "preload/attachment.h"
#include "preload/state.h"

#include <link.h>

#pragma GCC visibility push(hidden)

/* Every wrapped function takes integers and pointers alone, so one type calls them all. */
typedef long RealFunction(long, long, long, long, long, long);

typedef struct {
    RealFunction *function;
    bool from_libc; /* else another library has wrapped or replaced it too */
} Real;

extern Real reals[ROW_COUNT];

/* Fills `reals`, and one Binding for each row. */
void real_find_all(Binding *bindings);

/* Whether the shim was loaded after libc, so that no call comes to it unless it is rebound. */
bool real_came_late(void);

/* libc's own definition of a symbol, or NULL. */
void *real_in_libc(const char *symbol);

/* The shim's own entry in the loader's list. */
const struct link_map *real_shim_module(void);

/* Whether a module was loaded with the program, and so can never be unloaded. */
bool real_is_permanent(const struct link_map *module);

#pragma GCC visibility pop
