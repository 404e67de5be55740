/* What each thread has in a graph. Weight stays on the thread that made the call, even where a link
 * puts a hidden invocation under a member of another. */
#pragma once

#include "graphsh/analysis/weights.h"

enum { THREADS_MAX_METRICS = 8 };

typedef struct {
    TreeThreadId thread;
    uint32_t invocations; /* members */
    /* Its start routine or main, in the graph or not: of the outermost invocations that are not
     * libc's or std::thread's own, the one with most below it. NO_ID if there is none. */
    InvocationId entry;
    uint64_t weights[THREADS_MAX_METRICS]; /* by metric */
} ThreadSum;

/* Of ThreadSum, by number: the threads that have members or weight. `metrics` may hold NULLs. */
GArray *threads_sum(const Graph *graph, Weights *const *metrics, size_t count);
/* By thread, the entry alone. The caller frees the array. */
InvocationId *threads_find_entries(const CallTree *tree);
