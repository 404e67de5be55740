#pragma once

#include "graphsh/model/tree.h"

/* By thread: the first thread that has the same pid in the same trace. Threads from text files go
 * by their pids alone. The caller frees the array. */
TreeThreadId *processes_find_leaders(const CallTree *tree);
