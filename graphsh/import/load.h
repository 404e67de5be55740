/* Turns input files into one call tree. */
#pragma once

#include "graphsh/model/tree.h"

#define STANDARD_INPUT_PATH "-"

/* For the files that are not Heddle's own. Either may be NULL. */
typedef struct {
    const char *format; /* else each file's content tells */
    const char *event;  /* a perf event, or a sample type of pprof */
} LoadOptions;

/* `paths` ends with NULL. Traces come first, merged by time, then other files in the order given.
 * What the user should know of the input is added to `warnings`, as strings to g_free(), even if
 * loading fails. */
CallTree *load_files(const char *const *paths, const LoadOptions *options, GPtrArray *warnings,
                     GError **error);
