/* Begins and ends what the collector keeps for one Region, and for its threads and processes. */
#pragma once

#include "collector/shim/readers.h"

/* Takes over `root`. The caller then makes `drain->memory`. */
void drain_start(Drain *drain, Tracee *root);

/* Ends the threads and processes that have died, frees their rings, and shrinks the others. */
void drain_reap(Drain *drain);

/* Tells a trace that has just begun of the processes and threads that there are. */
void drain_restate(Drain *drain);

/* `ended` is false if its processes outlive the recording. */
void drain_finish(Drain *drain, bool ended);
