/* A graph as the user sees it: each member under its caller. Building one takes linear time, and
 * it is void once its graph changes. Every id passed in must be a member. */
#pragma once

#include "graphsh/model/graph.h"

typedef struct Forest Forest;

/* What lies on the way from a member up to its caller. None of these means a plain call. */
typedef enum {
    EDGE_HIDDEN = 1 << 0,   /* at least one hidden invocation */
    EDGE_LINK = 1 << 1,     /* at least one link */
    EDGE_INFERRED = 1 << 2, /* a link that is inferred, not observed */
} EdgeFlags;

Forest *forest_new(const Graph *graph);
void forest_free(Forest *forest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Forest, forest_free)

/* NO_ID for a root. Through a link, a caller's id may be above its callee's. */
InvocationId forest_caller(const Forest *forest, InvocationId id);
uint32_t forest_edge(const Forest *forest, InvocationId id); /* EdgeFlags; 0 for a root */

/* Roots, and the callees of one caller, come in sequence order and end with NO_ID. */
InvocationId forest_first_root(const Forest *forest);
InvocationId forest_first_callee(const Forest *forest, InvocationId id);
InvocationId forest_next_sibling(const Forest *forest, InvocationId id);

/* The member after `id` in depth-first order, callers first, or NO_ID. Start at the first root
 * with *depth at 0; it follows the walk. */
InvocationId forest_next(const Forest *forest, InvocationId id, uint32_t *depth);

/* The callers alone, at a third of the memory: an array by invocation, which is meaningful for
 * members and, as the nearest member above, for hidden ones. The caller frees it. */
InvocationId *forest_find_callers(const Graph *graph);
