/* Keeps the daemon's memory in proportion to the processes that live. */
#pragma once

#include "collector/daemon/archive.h"

typedef struct {
    uint64_t departures; /* the module table's, when last looked at */
} Trimmer;

/* Gives up some of what was kept for processes that have gone. Call it a few times a second. */
void trimmer_run(Trimmer *trimmer, const Archive *archive);
