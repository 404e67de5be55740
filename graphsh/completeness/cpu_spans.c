#include "graphsh/completeness/cpu_spans.h"

#include "common/order.h"
#include "graphsh/completeness/traced_threads.h"

struct CpuSpans {
    const CallTree *tree;
    GArray *all; /* TraceCpuSpan, by thread and time */
};

static int compare_spans(const void *left, const void *right)
{
    const TraceCpuSpan *a = left, *b = right;
    return COMPARE(a->thread, b->thread) ?: COMPARE(a->start_ns, b->start_ns);
}

static void *cpu_spans_new(Context *context)
{
    CpuSpans *spans = g_new(CpuSpans, 1);
    *spans = (CpuSpans){context->tree, ARRAY_OF(TraceCpuSpan)};
    g_auto(TracedThreads) threads = traced_threads_index(context->tree);
    for (guint input = 0; input < threads.traces->len; input++) {
        const Trace *trace = threads.traces->pdata[input];
        for (uint32_t i = 0; i < trace_summary(trace)->cpu_spans; i++) {
            TraceCpuSpan span = *trace_cpu_span(trace, i);
            span.thread = traced_threads_find(&threads, trace, span.thread);
            if (span.thread == NO_ID)
                continue;
            span.start_ns += tree_thread(context->tree, span.thread)->origin_ns;
            span.end_ns += tree_thread(context->tree, span.thread)->origin_ns;
            g_array_append_val(spans->all, span);
        }
    }
    g_array_sort(spans->all, compare_spans);
    return spans;
}

static void cpu_spans_free(CpuSpans *spans)
{
    g_array_unref(spans->all);
    g_free(spans);
}

DEFINE_ANALYSIS(CpuSpans, cpu_spans, "finding time off the processor")

CpuSpanRange cpu_spans_within(const CpuSpans *spans, TreeThreadId thread, uint64_t start_ns,
                              uint64_t end_ns)
{
    const TraceCpuSpan *all = (const TraceCpuSpan *)spans->all->data;
    if (spans->all->len == 0)
        return (CpuSpanRange){0};
    const guint first =
        BISECT(at, 0, spans->all->len,
               all[at].thread == thread ? all[at].end_ns <= start_ns : all[at].thread < thread);
    const guint beyond =
        BISECT(at, first, spans->all->len, all[at].thread == thread && all[at].start_ns < end_ns);
    return (CpuSpanRange){all + first, all + beyond};
}

bool cpu_spans_deny_blocking_within(const CpuSpans *spans, TreeThreadId thread, uint64_t start_ns,
                                    uint64_t end_ns)
{
    const uint64_t middle_ns = start_ns + (end_ns - start_ns) / 2;
    const CpuSpanRange found = cpu_spans_within(spans, thread, middle_ns, middle_ns + 1);
    /* A span of other calls, or of a signal handler's, is not this time's own. */
    return end_ns > start_ns && found.begin != found.end &&
           !(found.begin->switches & SWITCH_BLOCKED) &&
           2 * (found.begin->end_ns - found.begin->start_ns) > end_ns - start_ns;
}

bool cpu_spans_deny_blocking(const CpuSpans *spans, InvocationId call)
{
    const TreeCall times = tree_call(spans->tree, call);
    return cpu_spans_deny_blocking_within(spans, tree_thread_of(spans->tree, call), times.start_ns,
                                          times.end_ns);
}
