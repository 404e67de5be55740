/* The interactive prompt, and all that knows readline. */
#pragma once

#include "graphsh/shell/shell.h"

/* Returns at `quit` or the end of input. An error ends only the line that it is in. */
bool prompt_run(Shell *shell, GError **error);
