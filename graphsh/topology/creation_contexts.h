/* The context in which each thread was made, as a key that holds no address, pid or number. */
#pragma once

#include "graphsh/topology/tiers.h"

/* A frame of a creating stack, with the call site in it that leads to the creation. */
typedef struct {
    const TreeFunction *function;
    const char *file; /* or "" */
    uint32_t line;    /* or 0 */
    uint64_t offset;  /* from the function's start, where there is no line; or 0 */
} CreatingFrame;

/* Of CreatingFrame, innermost first, without the boundary itself, libc's root and frames in std::.
 * Recursive frames appear once. `creation` is a Task's. */
GArray *creation_stack(const CallTree *tree, InvocationId creation);

/* By task. The caller frees the array. */
uint64_t *creation_contexts_find(const Tasks *tasks, const TierRank *ranks, uint32_t depth);
