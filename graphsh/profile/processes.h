#pragma once

#include "graphsh/model/tree.h"

/* By thread: the first thread that has the same pid in the same file. The caller frees the array.
 */
TreeThreadId *processes_find_leaders(const CallTree *tree);
