/* A graph summed by call path: members that are reached through the same functions, on any thread,
 * are one node. Making one takes a single pass, and 4 bytes an invocation while it lasts. */
#pragma once

#include "graphsh/analysis/path_table.h"
#include "graphsh/analysis/weights.h"

typedef struct {
    PathId caller; /* NO_ID for a root */
    PathId end;    /* the paths below this one are those after it, up to here */
    TreeFunctionId function;
    uint32_t invocations;
    InvocationId direct; /* the first with no link or hidden invocation above it, or NO_ID */
    InvocationId first;
    uint64_t self, total;
} CallPath;

typedef struct {
    const CallTree *tree;
    CallPath *paths; /* depth first, and callees in order of first invocation */
    uint32_t count;
    uint64_t total;
} Profile;

/* Without `weights`, all weigh 0. */
Profile *profile_new(const Graph *graph, const Weights *weights);
/* Also gives, by invocation, the path that has its weight, or NO_ID. The caller frees that. */
Profile *profile_new_with_places(const Graph *graph, const Weights *weights, PathId **places);
/* Members share a path only if they also share their threads and call sites all the way up. So what
 * holds for a path's `first` holds for all, and either all are direct or none. */
Profile *profile_new_by_site(const Graph *graph, const Weights *weights);
void profile_free(Profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)
