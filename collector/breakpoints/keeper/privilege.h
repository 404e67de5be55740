/* The kernel withholds a set-user-ID program's rights from a process that is being traced. */
#pragma once

#include "instructions.h"

/* Call this at the stop after an exec. If rights were withheld, it has the process make the same
 * exec again as its first act, and returns true: the caller must then detach. */
bool privilege_restore(pid_t pid, int memory);

/* Call this on entry to an exec. Returns whether the file is privileged and executable but not
 * readable, so that privilege_restore() would fail. */
bool privilege_needs_detach(pid_t pid, int memory, const Registers *exec);
