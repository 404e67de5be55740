/* libiberty does some work that prints nothing, so a limit on its output cannot stop it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether that work takes little time and stack for this C++ symbol, with these DMGL_ options. */
bool demangle_cost_is_small(const char *mangled, int options);

/* The most steps between two pieces of output, for a Rust symbol with no long binder. */
size_t demangle_cost_of_rust_piece(const char *mangled);

/* libiberty counts through a binder's lifetimes even where it prints nothing. A long binder, whose
 * count has two digits or more, looks like part of a name or a hash. This returns a copy, for
 * g_free(), that fails to parse if any such text is a binder; or NULL if there is none. */
char *demangle_cost_spoil_long_binders(const char *mangled);
