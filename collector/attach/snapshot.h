/* Records where each thread is at attach, so that one which stays blocked is in the trace too. */
#pragma once

#include "collector/attach/blocked.h"
#include "collector/attach/walker.h"
#include "collector/capture/task_table.h"
#include "preload/attachment.h"

typedef struct {
    pid_t tid;
    BoundaryId boundary; /* the call that it is certainly blocked in, or NO_ID */
    uint64_t handle, object, argument, sp, pc;
    bool waited;
    ThreadStack stack; /* last, so that unused frames need not be sent */
} ThreadSnapshot;

/* `handles` has the handles of the described descriptors, by number. */
void snapshot_take(ThreadSnapshot *snapshot, const Remote *remote, const SeizedThread *thread,
                   const ThreadStack *stack, const Attachment *attachment, uint32_t groups,
                   GHashTable *handles);

size_t snapshot_bytes(const ThreadSnapshot *snapshot);

/* The thread must still be stopped. `sample` is a boundary of ROLE_SAMPLE. */
void snapshot_record(const ThreadSnapshot *snapshot, TaskTable *tasks, pid_t pid, BoundaryId sample,
                     BlockedCalls *blocked);
