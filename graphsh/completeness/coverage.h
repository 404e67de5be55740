/* The stretches of time in which each thread's calls were all recorded. Times are as from
 * tree_call(). */
#pragma once

#include "graphsh/model/tree.h"

typedef struct Coverage Coverage;

/* From the thread's start, a window's or a gap, to a gap or the end of its process or trace. */
typedef struct {
    uint64_t start_ns, end_ns;
    bool is_last; /* no gap follows */
} Stretch;

Coverage *coverage_new(const CallTree *tree);
void coverage_free(Coverage *coverage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Coverage, coverage_free)

/* The stretch that holds a call which a thread of a trace made at this time. */
Stretch coverage_at(const Coverage *coverage, TreeThreadId thread, uint64_t time_ns);
