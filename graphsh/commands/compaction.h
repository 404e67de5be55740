/* For `tree`, which shows a compacted graph as its boxes. */
#pragma once

#include "graphsh/shell/shell.h"

/* `by` is the value of --by, or NULL. */
bool compaction_print_tree(Shell *shell, const Graph *graph, const char *by, GError **error);
