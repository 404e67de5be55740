/* Turns input files into one call tree. */
#pragma once

#include "graphsh/model/tree.h"

/* `paths` ends with NULL. Traces come first, merged by time, then other files in the order given.
 * What the user should know of the input is added to `warnings`, as strings to g_free(). */
CallTree *load_files(const char *const *paths, GPtrArray *warnings, GError **error);
