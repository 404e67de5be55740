#include "graphsh/completeness/coverage.h"

#include "common/order.h"
#include "graphsh/completeness/traced_threads.h"

struct Coverage {
    const CallTree *tree;
    GPtrArray *gaps; /* by thread: a GArray of TraceGap in time order, or NULL */
};

static void free_gaps(void *gaps)
{
    if (gaps)
        g_array_unref(gaps);
}

static void add_gaps(Coverage *coverage, const Trace *trace, const TracedThreads *threads)
{
    for (uint32_t i = 0; i < trace_summary(trace)->gaps; i++) {
        const TraceGap *gap = trace_gap(trace, i);
        const TreeThreadId thread = traced_threads_find(threads, trace, gap->thread);
        if (thread == NO_ID)
            continue;
        if (!coverage->gaps->pdata[thread])
            coverage->gaps->pdata[thread] = g_array_new(false, false, sizeof *gap);
        g_array_append_vals(coverage->gaps->pdata[thread], gap, 1);
    }
}

Coverage *coverage_new(const CallTree *tree)
{
    const uint32_t count = tree_summary(tree)->threads;
    Coverage *coverage = g_new(Coverage, 1);
    *coverage = (Coverage){tree, g_ptr_array_new_with_free_func(free_gaps)};
    g_ptr_array_set_size(coverage->gaps, (int)count);
    g_auto(TracedThreads) threads = traced_threads_index(tree);
    for (guint i = 0; i < threads.traces->len; i++)
        add_gaps(coverage, threads.traces->pdata[i], &threads);
    return coverage;
}

void coverage_free(Coverage *coverage)
{
    g_ptr_array_unref(coverage->gaps);
    g_free(coverage);
}

Stretch coverage_at(const Coverage *coverage, TreeThreadId id, uint64_t time_ns)
{
    const TreeThread *thread = tree_thread(coverage->tree, id);
    const GArray *gaps = coverage->gaps->pdata[id];
    const guint count = gaps ? gaps->len : 0;
    guint next =
        BISECT(middle, 0, count,
               thread->origin_ns + g_array_index(gaps, TraceGap, middle).start_ns < time_ns);
    const TraceThread *traced = trace_thread(thread->trace, thread->trace_thread);
    const uint64_t start_ns =
        next > 0 ? g_array_index(gaps, TraceGap, next - 1).end_ns : traced->start_ns;
    const uint64_t window_ns = trace_summary(thread->trace)->start_ns;
    const uint64_t end_ns = next < count
                                ? g_array_index(gaps, TraceGap, next).start_ns
                                : trace_process_watched_until_ns(thread->trace, traced->process);
    return (Stretch){MIN(thread->origin_ns + MAX(start_ns, window_ns), time_ns),
                     MAX(thread->origin_ns + end_ns, time_ns), next == count};
}
