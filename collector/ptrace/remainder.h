/* What is left to do of a system call that has returned a count. */
#pragma once

#include "collector/ptrace/steps.h"

/* Whether the call may have returned `result` only because its thread was woken. It is cheap, and
 * looks at nothing but the arguments. */
bool remainder_is_possible(const SyscallRow *row, const Registers *registers);

/* Adds the steps that do the rest, and sum the results. False if the call would not have gone on.
 */
bool remainder_add_steps(Steps *steps, uint64_t done);
