/* libiberty's demanglers, bounded in time and memory: a short symbol can stand for an immense name.
 * Each gives text for g_free(), or NULL for what is not mangled or is past the limits. */
#pragma once

/* A C++ or Rust symbol, mostly without parameters. Rust's legacy symbols are read as C++. */
char *demangle_symbol(const char *symbol);

/* A C++ symbol with its parameters. */
char *demangle_signature(const char *symbol);

/* A C++ type, as in RTTI. */
char *demangle_type(const char *type);
