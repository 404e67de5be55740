/* Spells a Go function's name as Go's own tracebacks do. */
#pragma once

#include <stdbool.h>

/* Whether the text has what only Go's names have: a pointer receiver, type arguments in square
 * brackets, or the linker's mark of a calling convention. Go's other names need no respelling. */
bool go_name_is_distinctive(const char *text);

/* "slices.Sort[...]" for "slices.Sort[go.shape.int]", and "runtime.goexit" for
 * "runtime.goexit.abi0". For g_free(). */
char *go_name(const char *text);
