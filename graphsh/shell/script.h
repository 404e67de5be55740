/* Runs commands from wherever they come. An error stops them, and names its file and line. */
#pragma once

#include "graphsh/shell/dispatch.h"
#include "graphsh/shell/shell.h"
#include "graphsh/shell/words.h"

/* Commands typed at the prompt or given with -e. */
bool script_run_text(Shell *shell, const char *text, GError **error);
bool script_run_stdin(Shell *shell, GError **error);
/* A script given with -f. */
bool script_run_as_transaction(Shell *shell, const char *path, GError **error);
/* Runs a script within the current transaction. */
bool script_run_file(Shell *shell, const char *path, const Word *arguments, size_t count,
                     GError **error);

/* Of the commands that script_run_text() would run. */
InputNeed script_find_need(const char *text);
