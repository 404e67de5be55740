/* Turns input files into one call tree. */
#pragma once

#include "graphsh/import/trace_set.h"

#define STANDARD_INPUT_PATH "-"

/* Each may be NULL. The first two are for the files that are not Heddle's own. */
typedef struct {
    const char *format;            /* else each file's content tells */
    const char *event;             /* a perf event, or a sample type of pprof */
    const AddressMap *address_map; /* outlives every tree */
} LoadOptions;

/* Files that are open, and not yet read. */
typedef struct InputFiles InputFiles;

/* `paths` ends with NULL, and outlives the result. A folder stands for its *.heddle files. */
InputFiles *input_files_open(const char *const *paths, const AddressMap *address_map,
                             GError **error);
void input_files_free(InputFiles *files);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(InputFiles, input_files_free)

TraceSet *input_files_traces(const InputFiles *files);        /* borrowed */
const char *input_files_first_other(const InputFiles *files); /* that is no trace; or NULL */

/* Traces come first, merged by time, then other files in the order given. What the user should know
 * of the input is added to `warnings`, as strings to g_free(), even if loading fails. */
CallTree *input_files_load(InputFiles *files, const LoadOptions *options, TraceWindow window,
                           GPtrArray *warnings, GError **error);

/* Opens files and loads all of them. */
CallTree *load_files(const char *const *paths, const LoadOptions *options, GPtrArray *warnings,
                     GError **error);
