/* Upper bounds on one call of a function, from the scan's summaries. Callees are bounded first, and
 * their arguments are replaced by what each call passes. */
#pragma once

#include "graphsh/bounds/cost_table.h"
#include "graphsh/bounds/unknowns.h"

/* Both are in the function's arguments and in unknowns, and have no negative factor. */
typedef struct {
    const Polynomial *most;
    /* How near a loop's counter comes to overflowing. `most` holds where this is at most 1. */
    const Polynomial *overflow;
} Bound;

typedef struct Bounds Bounds;

/* The graph and the cost table outlive the result. */
Bounds *bounds_new(const StaticGraph *graph, const CostTable *cost_table);
void bounds_free(Bounds *bounds);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bounds, bounds_free)

const StaticGraph *bounds_graph(const Bounds *bounds);
const CostTable *bounds_cost_table(const Bounds *bounds);
const Unknowns *bounds_unknowns(const Bounds *bounds);

/* For a call of any one of the functions. The result is for bound_clear(). */
Bound bounds_find(Bounds *bounds, const ScanFunctionId *functions, uint32_t count);
void bound_clear(Bound *bound);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Bound, bound_clear)
