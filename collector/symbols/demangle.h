/* From a linker's symbol to the name that is shown. */
#pragma once

#include <stdbool.h>

/* "_ZN3Log5writeEPKc.cold" gives "Log::write", and "recv@@GLIBC_2.2.5" gives "::recv". C++ and
 * Rust are understood; other symbols keep their spelling. The result is UTF-8, for g_free(). */
char *demangle_function(const char *symbol);

/* The same, but a thunk has the name of the method that it stands for. */
char *demangle_method(const char *symbol);

/* What a C++ symbol's function is a member of, a class or a namespace, or NULL. `name` is from
 * demangle_method(). */
char *demangle_scope(const char *symbol, const char *name);

/* "N3zmq7epoll_tE" gives "zmq::epoll_t", spelled as in the names of its methods. */
char *demangle_class(const char *type);

/* Whether two symbols stand for one function of the source, as do its clones and thunks, and the
 * variants of a constructor or destructor. Overloads do not. */
bool demangle_same_function(const char *symbol, const char *other);
