/* The CPU time of threads that were not sampled. A trace has one figure for each, so it is never
 * divided among calls. */
#pragma once

#include "graphsh/topology/tasks.h"

typedef struct {
    TaskId task;
    bool is_whole; /* all of its recorded calls are counted */
    /* What the counted part used. The two differ if that is not the whole thread, or if the thread
     * ran on after its clock was last read. */
    uint64_t least_ns, most_ns;
} ThreadCpu;

/* Of ThreadCpu: the threads of traces without samples that `counted` has something of. */
GArray *thread_cpu_find(const Tasks *tasks, const Bitset *counted);
