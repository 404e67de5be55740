/* Distinguishes recordings of one program, by properties that are the same in every run. */
#pragma once

#include "graphsh/causes/channels.h"
#include "graphsh/topology/tasks.h"

typedef struct {
    uint32_t
        tier; /* from 0: the fewest connections that lead to it from a trace that nobody calls */
    /* Among the traces that begin with the same program, how many have a lower tier and, in its own
     * tier, a host whose name sorts earlier. Equal tiers and hosts count once. */
    uint32_t tier_rank, host_rank;
} TierRank;

/* By task. The caller frees the array. */
TierRank *tiers_find(const Tasks *tasks, const Channels *channels);
