/* Functions in a graph: what each weighs, and what some of their invocations have around them.
 * Each takes 4 bytes an invocation while it lasts, however many call paths there are. */
#pragma once

#include "graphsh/profile/weights.h"

/* Of some members. The total has each weight once, however they lie under one another. */
typedef struct {
    uint32_t invocations;
    bool is_open; /* while summing: one of them is above */
    uint64_t self, total;
} UsageSum;

typedef struct {
    TreeFunctionId function;
    UsageSum sum;
    InvocationId direct; /* the first direct call that it counts, or NO_ID */
} UsageRow;

typedef struct {
    UsageSum sum; /* of the invocations themselves */
    /* Of UsageRow, by invocations. A caller's is of the selected invocations that it made. A
     * boundary call counts once, however many of them lie above it. */
    GArray *callers, *callees, *boundaries;
} Usage;

/* Of the selected members that are invocations of `function` or, with NO_ID, of any. Without
 * `weights`, all weigh 0. */
Usage usage_find(const Graph *graph, const Weights *weights, const Bitset *selection,
                 TreeFunctionId function);
void usage_clear(Usage *usage);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Usage, usage_clear)

/* Of UsageRow, by invocations: every function. `whole` gets the graph's weight. */
GArray *usage_weigh_functions(const Graph *graph, const Weights *weights, uint64_t *whole);
/* The same for the functions of `selection`, with invocations alone. */
GArray *usage_rank_functions(const CallTree *tree, const Bitset *selection);
/* The same from how many invocations each site has. */
GArray *usage_rank_site_counts(const CallTree *tree, const uint32_t *by_site);

/* Each puts the most first, and keeps the order of equals. */
void usage_sort_by_self(GArray *rows);
void usage_sort_by_total(GArray *rows);
