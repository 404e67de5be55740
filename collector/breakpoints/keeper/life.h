/* What each stop of a traced thread calls for, from its birth until it ends or is let go. */
#pragma once

#include "collector/breakpoints/keeper/task.h"
#include "collector/ptrace/stops.h"

void life_handle(Stop stop);

/* Takes the traps out of its memory. It is let go at its next stop, which this brings about. */
void life_release(Task *task);
