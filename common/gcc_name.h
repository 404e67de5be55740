/* GCC has its own spellings for template arguments in DWARF, and tools pass them on. */
#pragma once

/* The text as libiberty would print it: "f<unsigned long const*>" for
 * "f<const long unsigned int*>". DWARF does not number lambdas, so "<lambda(int)>" gives
 * "{lambda(int)}". NULL if it has no such spelling; else for g_free(). */
char *gcc_name_respell(const char *text);
