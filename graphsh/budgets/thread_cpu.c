#include "graphsh/budgets/thread_cpu.h"

#include "graphsh/completeness/recorded.h"

static ThreadCpu measure(const Lives *lives, LifeId id, bool is_whole)
{
    const Life *life = &lives->all[id];
    const Trace *trace = life->trace;
    /* The clock of a thread that an attach found has all that it used before. */
    const bool was_found =
        life->creator == NO_ID &&
        trace_process(trace, trace_thread(trace, life->trace_thread)->process)->origin ==
            ORIGIN_ATTACH;
    const uint64_t known_ns = was_found ? 0 : life->cpu_ns;
    const bool is_exact = known_ns > 0 && life->has_all_cpu;
    return (ThreadCpu){id, is_whole, is_whole ? known_ns : 0,
                       is_exact ? known_ns : MAX(known_ns, life->end_ns - life->start_ns)};
}

GArray *thread_cpu_find(const Lives *lives, const Bitset *counted)
{
    g_autoptr(Bitset) inside = lives_within(lives, counted);
    g_autoptr(Bitset) outside = bitset_new(lives->count);
    for (InvocationId id = 0; id < counted->size; id++)
        if (!bitset_has(counted, id) && tree_is_boundary(lives->tree, id))
            bitset_add(outside, lives_of_invocation(lives, id));
    GArray *threads = g_array_new(false, false, sizeof(ThreadCpu));
    BITSET_FOR_EACH(id, inside) {
        if (!lives->all[id].trace || recorded_was_sampled(lives->all[id].trace))
            continue;
        const ThreadCpu cpu = measure(lives, id, !bitset_has(outside, id));
        g_array_append_val(threads, cpu);
    }
    return threads;
}
