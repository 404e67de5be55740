/* Where each thread was when Heddle came, so that one which stays blocked is in the trace too. */
#pragma once

#include "collector/attach/sleepers.h"
#include "collector/attach/stacks.h"
#include "preload/attachment.h"

typedef struct {
    pid_t tid;
    BoundaryId boundary; /* the call that it is certainly blocked in, or NO_ID */
    uint64_t handle, object, argument, sp, pc;
    bool waited;
    ThreadStack stack; /* last, so that unused frames need not be sent */
} Arrival;

/* `handles` has the handles of the described descriptors, by number. */
void arrival_take(Arrival *arrival, const Remote *remote, const SeizedThread *thread,
                  const ThreadStack *stack, const Attachment *attachment, uint32_t groups,
                  GHashTable *handles);

size_t arrival_bytes(const Arrival *arrival);

/* The thread must still be stopped. `sample` is a boundary of ROLE_SAMPLE. */
void arrival_record(const Arrival *arrival, Recording *recording, pid_t pid, BoundaryId sample,
                    Sleepers *sleepers);
