/* Puts the threads that never woke into the trace, without stopping them. */
#pragma once

#include "collector/syscalls/observed.h"

/* Where each thread is asleep. Call it while the kernel still reports calls. */
GArray *sleepers_find(const Observed *all);

/* Call it once the last record has been applied. */
void sleepers_record(Observed *all, const GArray *sleepers);
