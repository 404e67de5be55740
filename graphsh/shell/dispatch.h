/* Checks a command's words against its row in the table, and runs it. */
#pragma once

#include "graphsh/shell/command.h"

/* `words` is of Word, the command's name first. */
bool dispatch_command(Shell *shell, const GArray *words, GError **error);

/* Ascending, so that several commands need the greatest of what each does. */
typedef enum { NEEDS_NO_INPUT, NEEDS_SEARCH, NEEDS_TREE } InputNeed;

/* A command with a mistake needs nothing. */
InputNeed dispatch_find_need(const GArray *words);
