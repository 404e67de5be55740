#include "graphsh/budgets/thread_cpu.h"

#include "graphsh/completeness/recorded.h"

static ThreadCpu measure(const Tasks *tasks, TaskId id, bool is_whole)
{
    const Task *task = &tasks->all[id];
    const Trace *trace = task->trace;
    /* After an attach, a thread's clock includes what it used before. */
    const bool was_found =
        task->creator == NO_ID &&
        trace_process(trace, trace_thread(trace, task->trace_thread)->process)->origin ==
            ORIGIN_ATTACH;
    const uint64_t known_ns = was_found ? 0 : task->cpu_ns;
    const bool is_exact = known_ns > 0 && task->has_all_cpu;
    return (ThreadCpu){id, is_whole, is_whole ? known_ns : 0,
                       is_exact ? known_ns : MAX(known_ns, task->end_ns - task->start_ns)};
}

GArray *thread_cpu_find(const Tasks *tasks, const Bitset *counted)
{
    g_autoptr(Bitset) inside = tasks_within(tasks, counted);
    g_autoptr(Bitset) outside = bitset_new(tasks->count);
    for (InvocationId id = 0; id < counted->size; id++)
        if (!bitset_has(counted, id) && tree_is_boundary(tasks->tree, id))
            bitset_add(outside, tasks_of_invocation(tasks, id));
    GArray *threads = ARRAY_OF(ThreadCpu);
    BITSET_FOR_EACH(id, inside) {
        if (!tasks->all[id].trace || recorded_was_sampled(tasks->all[id].trace))
            continue;
        const ThreadCpu cpu = measure(tasks, id, !bitset_has(outside, id));
        g_array_append_val(threads, cpu);
    }
    return threads;
}
