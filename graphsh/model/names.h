/* The grammar of demangled C++ and Rust names. Any text is accepted, and takes linear time. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Leaves out what seldom helps a reader: long template arguments, a lambda's parameters, anonymous
 * namespaces, ABI tags, hashes, the paths in <a::T as b::Trait>, and those of Go's modules. The
 * caller frees it. */
char *name_shorten(const char *name);

/* The `separator` before the name's last part, or `name` itself if there is none. */
const char *name_last_separator(const char *name, const char *separator);

/* What a function lies in, outermost first: "a" and "a::B" for a::B::f, and likewise for the names
 * of Java and Go. There are at most 32. The array owns its strings. */
GPtrArray *name_scopes(const char *name);

/* Whether it is one of the layers between Go's public packages and its scheduler or the kernel. */
bool name_is_go_plumbing(const char *name);
