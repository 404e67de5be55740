/* Checks a command's words against its row in the table, and runs it. */
#pragma once

#include "graphsh/shell/command.h"

/* `words` is of Word, the command's name first. */
bool dispatch_command(Shell *shell, const GArray *words, GError **error);
