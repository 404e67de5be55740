/* Delivers the program's own SIGTRAP to its handler. A hit in any thread that blocks SIGTRAP
 * resets the action that all share, and the signal would then kill the process. */
#pragma once

#include "collector/breakpoints/keeper/task.h"

/* Holds the threads that share `task`'s action, until their stops are next handled. Returns whether
 * the handler is to be set again. */
bool program_trap_hold_others(Task *task);

/* For a thread that is stopped for the signal. Its next stop is put back: that is at the handler's
 * first instruction, unless something else came first and the signal is still pending. */
void program_trap_deliver(Task *task, int cause);
