/* Which members have identical subtrees: the same functions, threads and kinds of arrow, in the
 * same order. The comparison is exact. */
#pragma once

#include "graphsh/model/forest.h"

/* Both arrays are by InvocationId, and hold nothing for one that is no member. */
typedef struct {
    uint32_t *key;  /* equal for identical subtrees */
    uint32_t *size; /* members in the subtree, itself included */
} Subtrees;

Subtrees subtrees_find(const Graph *graph, const Forest *forest);
void subtrees_clear(Subtrees *subtrees);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Subtrees, subtrees_clear)
