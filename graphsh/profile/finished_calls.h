/* What each process had finished by some call of its own. Takes linear time. */
#pragma once

#include "graphsh/model/bitset.h"
#include "graphsh/model/tree.h"

/* The invocations that were over when the first of `calls` in their process began; the caller
 * frees the set. Only boundary and breakpoint calls count as first, since samples do not show
 * when a function first ran. A process without any has nothing in the set. */
Bitset *finished_calls_find(const CallTree *tree, const Bitset *calls);
