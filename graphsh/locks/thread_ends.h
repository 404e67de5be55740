/* What each thread was doing when the recording of it ended. Times are as from tree_call(). */
#pragma once

#include "graphsh/model/tree.h"

typedef struct {
    /* The lock call, condition wait or join that it was in, or NO_ID. */
    InvocationId wait;
    uint64_t end_ns;    /* of its process, or of the trace */
    uint64_t exit_ns;   /* when it ended by itself, not with its process; else UINT64_MAX */
    bool process_ended; /* else `end_ns` is that of the trace */
} ThreadEnd;

/* By thread. Takes linear time. The caller frees it. */
ThreadEnd *thread_ends_find(const CallTree *tree);
