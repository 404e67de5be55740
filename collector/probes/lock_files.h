/* Reads the descriptions of programs' own lock functions: see doc/reference/locks.md. */
#pragma once

#include "collector/capture/lock_function.h"

/* Of LockFunction, which it owns. The functions below append to it. */
GPtrArray *lock_functions_new(void);

/* The value of --lock-at. */
bool lock_functions_add_pair(GPtrArray *functions, const char *pair, GError **error);
bool lock_functions_add_file(GPtrArray *functions, const char *path, GError **error);
/* The files that are installed with Heddle. */
bool lock_functions_add_defaults(GPtrArray *functions, GError **error);
