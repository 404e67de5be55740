/* What each thread has in a graph. Weight stays on the thread that made the call, even where a link
 * puts a hidden invocation under a member of another. */
#pragma once

#include "graphsh/profile/weights.h"

enum { THREADS_MAX_METRICS = 8 };

typedef struct {
    TreeThreadId thread;
    uint32_t invocations; /* members */
    /* Its start routine or main, in the graph or not; NO_ID if unknown. Where none was recorded, or
     * only std::thread's own, it is the outermost of the program's calls with most below it. */
    TreeFunctionId entry;
    uint64_t weights[THREADS_MAX_METRICS]; /* by metric */
} ThreadSum;

/* Of ThreadSum, by number: the threads that have members or weight. `metrics` may hold NULLs. */
GArray *threads_sum(const Graph *graph, Weights *const *metrics, size_t count);
/* By thread, the entry alone. The caller frees the array. */
TreeFunctionId *threads_find_entries(const CallTree *tree);
