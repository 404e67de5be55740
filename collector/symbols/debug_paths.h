/* The paths at which files are looked for, best first. Each function returns an array of strings.
 * `path` is what the traced process calls the module, and `search` may be NULL. */
#pragma once

#include "collector/symbols/debug_search.h"

GPtrArray *debug_paths_of_module(const DebugSearch *search, const char *path);

/* `link` is the name in .gnu_debuglink, or NULL. */
GPtrArray *debug_paths_of_debug_file(const DebugSearch *search, const char *path,
                                     const char *build_id, const char *link);

/* For what dwz has split off the file at `user`, which calls it `link`. */
GPtrArray *debug_paths_of_shared_file(const DebugSearch *search, const char *user,
                                      const char *build_id, const char *link);
