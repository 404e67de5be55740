/* The long times in which a thread's use of the processor was measured. Times are as from
 * tree_call(). */
#pragma once

#include "graphsh/model/context.h"

/* The shim measures every call, and every time between two, that is as long as this. */
enum { SURELY_MEASURED_NS = 1100000 };

typedef struct CpuSpans CpuSpans;

const CpuSpans *context_cpu_spans(Context *context);

/* In order of time. In these spans `thread` is a TreeThreadId. */
typedef struct {
    const TraceCpuSpan *begin, *end;
} CpuSpanRange;

/* Those of a thread that overlap a time. Takes logarithmic time. */
CpuSpanRange cpu_spans_within(const CpuSpans *spans, TreeThreadId thread, uint64_t start_ns,
                              uint64_t end_ns);

/* Whether a recorded call is known never to have blocked, however long it took. */
bool cpu_spans_deny_blocking(const CpuSpans *spans, InvocationId call);

/* The same for the time between two calls. */
bool cpu_spans_deny_blocking_within(const CpuSpans *spans, TreeThreadId thread, uint64_t start_ns,
                                    uint64_t end_ns);
