/* Functions in a graph: what each weighs, and what some of their invocations have around them. */
#pragma once

#include "graphsh/analysis/profile.h"

typedef struct {
    TreeFunctionId function;
    PathSum sum;
    InvocationId direct; /* the first direct call that it counts, or NO_ID */
} Tally;

typedef struct {
    PathSum sum; /* of the invocations themselves */
    /* Of Tally, by invocations. A caller's is of the selected invocations that it made. A boundary
     * call counts once, however many of them lie above it. */
    GArray *callers, *callees, *boundaries;
} Usage;

/* Of the selected members that are invocations of `function` or, with NO_ID, of any. */
Usage usage_find(const Profile *profile, TreeFunctionId function);
void usage_clear(Usage *usage);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Usage, usage_clear)

/* Of Tally, by invocations: every function. */
GArray *usage_weigh_functions(const Profile *profile);
/* The same for the functions of `selection`, with invocations alone. */
GArray *usage_rank_functions(const CallTree *tree, const Bitset *selection);

/* Each puts the most first, and keeps the order of equals. */
void usage_sort_by_self(GArray *tallies);
void usage_sort_by_total(GArray *tallies);
