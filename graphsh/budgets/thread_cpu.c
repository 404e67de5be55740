#include "graphsh/budgets/thread_cpu.h"

#include "graphsh/analysis/recorded.h"
#include "graphsh/analysis/waiting.h"

/* A thread's clock also has what it used before an attach, or before its exec. */
static bool began_afresh(const Trace *trace, ThreadId id)
{
    const TraceThread *thread = trace_thread(trace, id);
    const TraceProcess *process = trace_process(trace, thread->process);
    const CallId creator = trace_thread_creator(trace, id);
    return creator != NO_ID ? trace_call_role(trace, creator) != ROLE_EXEC
                            : process->origin == ORIGIN_START || process->origin == ORIGIN_FORK;
}

static ThreadCpu measure(const CallTree *tree, TreeThreadId id, bool is_whole)
{
    const TreeThread *thread = tree_thread(tree, id);
    const Trace *trace = thread->trace;
    const TraceThreadState *state = trace_thread_state(trace, thread->trace_thread);
    const uint64_t start_ns =
        thread->origin_ns + trace_thread(trace, thread->trace_thread)->start_ns;
    const uint64_t life_ns = MAX(waiting_thread_end_ns(thread), start_ns) - start_ns;

    uint64_t known_ns = state->cpu_ns;
    const CallId creator = trace_thread_creator(trace, thread->trace_thread);
    const bool is_fresh = began_afresh(trace, thread->trace_thread);
    if (!is_fresh && creator == NO_ID)
        known_ns = 0;
    else if (!is_fresh)
        known_ns -=
            MIN(known_ns, trace_thread_state(trace, trace_call(trace, creator).thread)->cpu_ns);
    const bool is_exact = is_fresh && state->exited && known_ns > 0;
    return (ThreadCpu){id, is_whole, is_whole ? known_ns : 0,
                       is_exact ? known_ns : MAX(known_ns, life_ns)};
}

GArray *thread_cpu_find(const CallTree *tree, const Bitset *counted)
{
    const TreeSummary *summary = tree_summary(tree);
    g_autoptr(Bitset) inside = bitset_new(summary->threads);
    g_autoptr(Bitset) outside = bitset_new(summary->threads);
    for (InvocationId id = 0; id < summary->invocations; id++)
        if (tree_is_boundary(tree, id))
            bitset_add(bitset_has(counted, id) ? inside : outside, tree_thread_of(tree, id));
    GArray *threads = g_array_new(false, false, sizeof(ThreadCpu));
    BITSET_FOR_EACH(id, inside) {
        const Trace *trace = tree_thread(tree, id)->trace;
        if (!trace || recorded_was_sampled(trace))
            continue;
        const ThreadCpu cpu = measure(tree, id, !bitset_has(outside, id));
        g_array_append_val(threads, cpu);
    }
    return threads;
}
