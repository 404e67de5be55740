/* Runs commands from wherever they come. An error stops them, and names its file and line. */
#pragma once

#include "graphsh/shell/shell.h"
#include "graphsh/shell/words.h"

/* An editor may put one at the start of a script. */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Commands typed at the prompt or given with -e. */
bool script_run_text(Shell *shell, const char *text, GError **error);
bool script_run_stdin(Shell *shell, GError **error);
/* A script given with -f. */
bool script_run_as_step(Shell *shell, const char *path, GError **error);
/* Within a step. */
bool script_run_file(Shell *shell, const char *path, const Word *arguments, size_t count,
                     GError **error);

/* Looks for NAME.gsh or NAME beside the running script, in the current folder, then among the
 * shipped filters. The caller frees the path. */
char *script_find(const Shell *shell, const char *name, GError **error);
/* The same, for a script in `folder`. */
char *script_find_from(const char *folder, const char *name);
char *script_shipped_folder(void); /* The caller frees it. */
bool script_is_shipped(const char *path);
bool script_runs_shipped(const Shell *shell); /* whether the innermost running script is */

/* The scope of the running script, or GLOBAL_SCOPE. */
ScopeId script_scope(const Shell *shell);
