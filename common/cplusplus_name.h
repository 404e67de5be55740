/* Demangled C++, as libiberty prints it or GCC writes it in DWARF, in one spelling. Results are for
 * g_free(). Text of other languages passes unchanged, but for a final list of parameters. */
#pragma once

#include <stdbool.h>

/* Without return type, parameters, qualifiers and ABI tags: "f<int>::{lambda()#1}::operator()" for
 * "f[abi:cxx11]<int>(long)::{lambda()#1}::operator()() const". */
char *cplusplus_function_name(const char *text);

/* A type, spelled as in the names of its methods. */
char *cplusplus_type_name(const char *text);

/* Whether the text begins with the keyword "operator". */
bool cplusplus_is_operator(const char *text);
