#include "graphsh/requests/off_processor.h"

#include "common/order.h"
#include "graphsh/completeness/cpu_spans.h"
#include "graphsh/completeness/stalls.h"
#include "graphsh/requests/thread_calls.h"

/* Less is not worth a step, and may be the work of interrupts. */
enum { SHORTEST_ABSENCE_NS = 100000 };

typedef struct {
    Context *context;
    const ThreadCalls *calls;
    GArray *path;
    const CriticalStep *step;
    TreeThreadId thread;
    uint64_t done_ns; /* the step's time before this is in `path` */
    bool is_in_doubt; /* the thread may have been off the processor since then */
} Splitter;

/* The step's call that was under way at a time, or else the next. */
static CallIndex call_at(const Splitter *splitter, uint64_t time_ns)
{
    const ThreadCalls *calls = splitter->calls;
    return BISECT(at, calls->first[splitter->thread],
                  thread_calls_find(calls, splitter->step->call),
                  thread_calls_get(calls, at).end_ns < time_ns);
}

static bool lacks_span(const Splitter *splitter, uint64_t start_ns, uint64_t end_ns)
{
    if (end_ns < start_ns + SURELY_MEASURED_NS)
        return false;
    const uint64_t middle_ns = start_ns + (end_ns - start_ns) / 2;
    const CpuSpanRange found = cpu_spans_within(context_cpu_spans(splitter->context),
                                                splitter->thread, middle_ns, middle_ns + 1);
    return found.begin == found.end;
}

static bool is_unmeasured(const Splitter *splitter, const CriticalStep *part)
{
    if (critical_step_ns(part) < SURELY_MEASURED_NS)
        return false;
    if (trace_summary(tree_thread(splitter->calls->tree, splitter->thread)->trace)->cpu_spans == 0)
        return true;
    uint64_t from_ns = part->start_ns;
    const CallIndex last = thread_calls_find(splitter->calls, part->call);
    for (CallIndex at = call_at(splitter, from_ns); at <= last; at++) {
        const TreeCall call = thread_calls_get(splitter->calls, at);
        const uint64_t start_ns = CLAMP(call.start_ns, from_ns, part->end_ns);
        const uint64_t end_ns = CLAMP(call.end_ns, start_ns, part->end_ns);
        if (lacks_span(splitter, from_ns, start_ns) || lacks_span(splitter, start_ns, end_ns))
            return true;
        from_ns = end_ns;
    }
    return lacks_span(splitter, from_ns, part->end_ns);
}

static CriticalStep take_part(Splitter *splitter, uint64_t until_ns)
{
    CriticalStep part = *splitter->step;
    part.start_ns = splitter->done_ns;
    part.end_ns = splitter->done_ns = until_ns;
    if (until_ns < splitter->step->end_ns)
        part.call = splitter->calls->all[call_at(splitter, until_ns)].id;
    return part;
}

static void add_running(Splitter *splitter, uint64_t until_ns)
{
    if (until_ns <= splitter->done_ns)
        return;
    CriticalStep part = take_part(splitter, until_ns);
    part.is_unmeasured = splitter->is_in_doubt || is_unmeasured(splitter, &part);
    splitter->is_in_doubt = false;
    g_array_append_val(splitter->path, part);
}

static void add_absence(Splitter *splitter, uint64_t until_ns, uint32_t switches)
{
    CriticalStep part = take_part(splitter, until_ns);
    part.kind = switches & SWITCH_BLOCKED ? CRITICAL_WAITING : CRITICAL_PREEMPTED;
    if (part.kind == CRITICAL_WAITING) {
        const TreeCall call = tree_call(splitter->calls->tree, part.call);
        const uint64_t middle_ns = part.start_ns + critical_step_ns(&part) / 2;
        part.is_outside_calls =
            call.role == ROLE_FUNCTION || middle_ns < call.start_ns || middle_ns > call.end_ns;
        part.may_be_preempted = switches & SWITCH_PREEMPTED;
    }
    g_array_append_val(splitter->path, part);
}

static void apply_span(Splitter *splitter, const TraceCpuSpan *span)
{
    const uint64_t start_ns = MAX(span->start_ns, splitter->done_ns);
    const uint64_t end_ns = MIN(span->end_ns, splitter->step->end_ns);
    if (start_ns >= end_ns)
        return;
    /* The recorder's stalls are reported apart. */
    const uint64_t stalled_ns = stalls_within_ns(context_stalls(splitter->context),
                                                 splitter->thread, span->start_ns, span->end_ns);
    const uint64_t off_ns = span->off_ns - MIN(span->off_ns, stalled_ns);
    const uint64_t outside_ns = (span->end_ns - span->start_ns) - (end_ns - start_ns);
    const uint64_t least_ns = off_ns - MIN(off_ns, outside_ns);
    const uint64_t most_ns = MIN(off_ns, end_ns - start_ns);
    if (least_ns >= SHORTEST_ABSENCE_NS) {
        add_running(splitter, start_ns);
        add_absence(splitter, start_ns + least_ns, span->switches);
    }
    splitter->is_in_doubt |= most_ns - least_ns >= SURELY_MEASURED_NS;
}

GArray *off_processor_split(Context *context, const GArray *path)
{
    GArray *split = ARRAY_OF(CriticalStep);
    FOR_EACH(CriticalStep, step, path) {
        if (step->kind != CRITICAL_RUNNING) {
            g_array_append_vals(split, step, 1);
            continue;
        }
        Splitter splitter = {.context = context,
                             .calls = context_thread_calls(context),
                             .path = split,
                             .step = step,
                             .thread = tree_thread_of(context->tree, step->call),
                             .done_ns = step->start_ns};
        const CpuSpanRange spans = cpu_spans_within(context_cpu_spans(context), splitter.thread,
                                                    step->start_ns, step->end_ns);
        for (const TraceCpuSpan *span = spans.begin; span != spans.end; span++)
            apply_span(&splitter, span);
        add_running(&splitter, step->end_ns);
    }
    return split;
}
