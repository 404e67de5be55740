/* libiberty does some work on C++ that prints nothing, so a limit on its output cannot stop it. */
#pragma once

#include <stdbool.h>

/* Whether that work takes little time and stack for this symbol, with these DMGL_ options. */
bool demangle_cost_is_small(const char *mangled, int options);
