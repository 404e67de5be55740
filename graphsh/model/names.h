/* The grammar of demangled C++ and Rust names. Any text is accepted, and takes linear time. */
#pragma once

#include <glib.h>

/* Leaves out what seldom helps a reader: long template arguments, a lambda's parameters, anonymous
 * namespaces, ABI tags, hashes, and the paths in <a::T as b::Trait>. The caller frees it. */
char *name_shorten(const char *name);

/* The `separator` before the name's last part, or `name` itself if there is none. */
const char *name_last_separator(const char *name, const char *separator);

/* What a function lies in, outermost first: "a" and "a::B" for a::B::f, and likewise for the names
 * of Java and Go. There are at most 32. The array owns its strings. */
GPtrArray *name_scopes(const char *name);
