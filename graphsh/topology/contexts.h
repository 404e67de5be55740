/* The context in which each thread was made, as a key that holds no address, pid or number. */
#pragma once

#include "graphsh/topology/tiers.h"

/* A frame of a creating stack, and the place in it that leads on to the creation. */
typedef struct {
    const TreeFunction *function;
    const char *file; /* or "" */
    uint32_t line;    /* or 0 */
    uint64_t offset;  /* from the function's start, where there is no line; or 0 */
} Origin;

/* Of Origin, innermost first, without the boundary itself, libc's root and frames in std::.
 * Recursion is gone round once. `creation` is a Life's. */
GArray *contexts_stack(const CallTree *tree, InvocationId creation);

/* By life. The caller frees the array. */
uint64_t *contexts_find(const Lives *lives, const Standing *standings, uint32_t depth);

/* A thread's name with * for each number: "pool-*-thread-*". The caller frees it. */
char *contexts_name_stem(const char *name);
