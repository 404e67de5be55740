/* The interactive prompt, and all that knows readline. */
#pragma once

#include "graphsh/shell/shell.h"

/* Returns at `quit` or the end of input. An error ends only the line that it is in. */
void prompt_run(Shell *shell);
