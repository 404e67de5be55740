/* Which requests of an operation are slow, and a bounded sample of those and of the others. */
#pragma once

#include "graphsh/requests/request_selection.h"

enum { SLOW_MIN_REQUESTS = 20 };

typedef struct {
    RequestId id;
    uint32_t weight; /* how many of about its latency it stands for */
} SampledRequest;

typedef struct {
    uint32_t count, slow_count;
    uint64_t median_ns, longest_ns;
    GArray *slow, *typical; /* SampledRequest, the slowest first; empty if none is slow */
} SlowTail;

/* `requests` has their ids, and is not empty. */
SlowTail slow_tail_find(Context *context, const GArray *requests);
void slow_tail_clear(SlowTail *tail);
