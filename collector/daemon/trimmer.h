/* Keeps the daemon's memory in proportion to the processes that live. */
#pragma once

#include "collector/daemon/archive.h"

/* Gives up some of what was kept for processes that have gone. Call it a few times a second. */
void trimmer_run(Archive *archive);
