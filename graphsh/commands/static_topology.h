/* What `topology` does with a scan. */
#pragma once

#include "graphsh/shell/shell.h"

/* `picture` is a file to draw it in, or NULL. */
bool static_topology_run(Shell *shell, const char *picture, GError **error);
