/* Finds scripts. The caller frees every path. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Looks for NAME.gsh or NAME beside the script `caller`, in the current folder, then among the
 * shipped filters. `caller` may be NULL. */
char *script_find(const char *caller, const char *name, GError **error);
char *script_shipped_folder(void);
bool script_is_shipped(const char *path); /* false for NULL */
