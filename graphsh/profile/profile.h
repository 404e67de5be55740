/* A graph summed by call path: members that are reached through the same functions, on any thread,
 * are one node. It keeps 8 bytes a path and 4 an invocation; users sum what else they need. */
#pragma once

#include "graphsh/profile/path_table.h"
#include "graphsh/profile/weights.h"

typedef struct {
    PathId caller; /* NO_ID for a root */
    TreeFunctionId function;
} CallPath;

typedef struct {
    const Graph *graph; /* that was summed, which is `cut` if there is one */
    Graph *cut;         /* from weights_cut_links() */
    CallPath *paths;    /* depth first, and callees in order of first invocation */
    uint32_t count;
    PathId *path_of; /* by invocation; for a hidden one, that of the member above; or NO_ID */
} Profile;

/* The result is invalid once its graph changes. */
Profile *profile_new(const Graph *graph);
/* Members share a path only if they also share their threads and call sites all the way up, so
 * either all of them are direct or none. */
Profile *profile_new_by_site(const Graph *graph);
void profile_free(Profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

/* By path: its weight, without its callees'. The caller frees it. */
uint64_t *profile_weigh(const Profile *profile, const Weights *weights);
