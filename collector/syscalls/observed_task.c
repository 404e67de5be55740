#include "collector/syscalls/observed_task.h"

#include "collector/syscalls/call_table.h"

#define LONG_SPAN_NS (NS_PER_MS * 2 / 5)

void observed_task_hear(ObservedTask *task, const ThreadNews *news)
{
    task->pending.off_ns += news->off_ns;
    task->pending.has_blocked |= news->has_blocked;
    task->pending.was_preempted |= news->was_preempted;
}

void observed_task_end_span(ObservedTask *task, uint64_t time_ns)
{
    const ThreadNews *since = &task->pending;
    const bool has_waited =
        task->call.count && since->has_blocked && role_is_made_to_wait(task->call.rows[0]->role);
    if (task->last_ns && time_ns > task->last_ns + LONG_SPAN_NS && !has_waited)
        trace_writer_add_cpu_span(task->traced->tracee->recording->writer,
                                  &(TraceCpuSpan){task->traced->id,
                                                  (since->has_blocked ? SWITCH_BLOCKED : 0) |
                                                      (since->was_preempted ? SWITCH_PREEMPTED : 0),
                                                  task->last_ns, time_ns,
                                                  MIN(since->off_ns, time_ns - task->last_ns)});
    task->pending = (ThreadNews){0};
    task->last_ns = time_ns;
}
