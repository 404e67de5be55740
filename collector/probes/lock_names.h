/* Finds the names that a module has for its locks, in its file's tables of strings. */
#pragma once

#include "collector/capture/lock_function.h"
#include "collector/symbols/binary.h"

/* The names by number, some of them NULL, from the first `names` line whose tables the module has.
 * NULL if there is no such line; the locks are then not known to begin with a number. */
GPtrArray *lock_names_find(const LockFunction *function, Binary *binary);
