/* The interactive prompt. */
#pragma once

#include "graphsh/shell/shell.h"

/* Runs until `quit` or the end of input. An error is printed, and ends only its own line. */
void prompt_run(Shell *shell);
