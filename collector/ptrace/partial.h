/* Finishes a system call that has returned a short count. */
#pragma once

#include "collector/ptrace/chain.h"

/* Whether the call may have returned `result` only because its thread was woken. It is cheap, and
 * looks at nothing but the arguments. */
bool partial_is_possible(const SyscallRow *row, const Registers *registers);

/* Adds the steps that do the rest. Returns false if the call would not have gone on. */
bool partial_add_steps(Chain *chain, uint64_t done);
