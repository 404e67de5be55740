/* Puts the threads that never woke into the trace, without stopping them. */
#pragma once

#include "collector/syscalls/observed.h"

/* Call it once the last record has been applied. */
void sleepers_record(Observed *all);
