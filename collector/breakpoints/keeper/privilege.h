/* The kernel withholds a set-user-ID program's rights from a process that is being traced. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* At the stop after an exec. If rights were withheld, it has the process make the same exec again
 * as its first act, and returns true: the caller must then detach. */
bool privilege_restore(pid_t pid, int memory);
