/* Records the hosts that a gathering holds, and fetches their traces. */
#pragma once

#include "collector/hosts/gathering.h"

typedef struct {
    unsigned traces; /* in the folder */
    GPtrArray *lost; /* the labels of the hosts whose traces are missing or incomplete; borrowed */
} Collection;

/* Says what becomes of each host, and gives all of them back. The caller frees `lost`. */
Collection collect_traces(Gathering *gathering);
