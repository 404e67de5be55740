/* Any stop makes a blocking transfer that is partly done return its short count, which many
 * programs take for a failure. The shim has code that moves the rest, and returns the sum. */
#pragma once

#include "collector/attach/remote.h"
#include "collector/breakpoints/machine.h"

/* For a thread that has just been interrupted. */
bool transfer_is_cut_short(const Remote *remote, pid_t tid, const Registers *registers);

/* Leads such a thread to that code. False if the process has no shim yet. */
bool transfer_finish(const Remote *remote, pid_t tid, const Registers *registers);

/* The registers, but with the pc and sp of the transfer that the thread is finishing, if it is. */
Registers transfer_origin(const Remote *remote, const Registers *registers);
