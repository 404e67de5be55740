/* A thread or a goroutine that is watched from outside. */
#pragma once

#include "collector/capture/boundaries.h"
#include "collector/capture/task_table.h"
#include "collector/syscalls/kernel/records.h"

/* A call that moves bytes between two descriptors is two calls in the trace. */
typedef struct {
    const BoundaryRow *rows[2];
    uint32_t count; /* 0 between calls */
    TraceEvent entry;
    uint64_t number, pc, sp;
    int fd;
    uint64_t interrupted_ns; /* when a signal did that, if the kernel may yet go on with it */
} ObservedCall;

/* What the trace shows as one thread. */
typedef struct {
    TracedThread *traced;
    ObservedCall call;
    uint64_t last_ns;   /* of its last event, or 0 */
    ThreadNews pending; /* since then */
} ObservedTask;

/* Takes in the time that it has been off the processor. */
void observed_task_hear(ObservedTask *task, const ThreadNews *news);

/* Call it before each event. It records how much of the time since the last one that was. */
void observed_task_end_span(ObservedTask *task, uint64_t time_ns);
