/* The kernel withholds a set-user-ID program's rights from a process that is being traced. */
#pragma once

#include "instructions.h"

/* At the stop after an exec. If rights were withheld, it has the process make the same exec again
 * as its first act, and returns true: the caller must then detach. */
bool privilege_restore(pid_t pid, int memory);

/* As an execve or execveat begins. Whether its file has rights
 * and may be run but not read, so that privilege_restore() would be shut out. */
bool privilege_needs_freedom(pid_t pid, int memory, const Registers *exec);
