/* The one name of a function, whichever way a linker or another tool has spelled it. Any text is
 * accepted, and takes linear time. Results are UTF-8, for g_free(). */
#pragma once

/* "Log::write" for "_ZN3Log5writeEPKc.cold" and for "Log::write(char const*) [clone .cold]";
 * "::recv" for "recv@@GLIBC_2.2.5". C++, Rust and Go are understood; other names keep their
 * spelling. */
char *function_name(const char *symbol);

/* The name, after "::" if it has no scope. A dot marks scope too, as in Go and Java. */
char *function_name_scoped(const char *name);

/* The symbol without its version, and without the suffixes of a compiler's clones. */
char *function_name_bare_symbol(const char *symbol);
