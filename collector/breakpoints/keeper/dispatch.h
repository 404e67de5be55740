/* Handles each ptrace stop of a thread, until it exits or is detached. */
#pragma once

#include "collector/breakpoints/keeper/task.h"
#include "collector/ptrace/stops.h"

void dispatch_stop(Stop stop);

/* Removes the task's traps and interrupts it, so that it is detached at its next stop. */
void dispatch_release(Task *task);
