/* Parses the C++ symbols of methods and classes. Names are for g_free(). */
#pragma once

#include <stdbool.h>

/* As function_name(), but a thunk has the name of the method that it stands for. */
char *method_name(const char *symbol);

/* What a C++ symbol's function is a member of, a class or a namespace, or NULL. `name` is from
 * method_name(). */
char *method_scope(const char *symbol, const char *name);

/* "N3zmq7epoll_tE" gives "zmq::epoll_t", spelled as in the names of its methods. */
char *method_class_name(const char *type);

/* Whether two symbols stand for one function of the source, as do its clones and thunks, and the
 * variants of a constructor or destructor. Overloads do not. */
bool method_is_same_function(const char *symbol, const char *other);
