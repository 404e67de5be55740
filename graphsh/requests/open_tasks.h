/* The requests that each task has open. A task is a thread, or a coroutine with a stack of its own.
 * One that answers all that it reads can only be working for those, and one that is in a
 * job with a lock of its own only for that job's. */
#pragma once

#include "graphsh/requests/job_locks.h"

typedef struct OpenTasks OpenTasks;

OpenTasks *open_tasks_new(const Evidence *evidence, const LockedJobs *jobs);
void open_tasks_free(OpenTasks *tasks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OpenTasks, open_tasks_free)

/* Is to be told of each thread's ACTION_READ and ACTION_WRITE calls in order, once for each
 * exchange. */
void open_tasks_note(OpenTasks *tasks, InvocationId transfer, ExchangeId exchange, bool is_alone);

/* The only request that the task of a call has open by now, or NO_ID. */
RequestId open_tasks_sole(const OpenTasks *tasks, CallIndex at);
