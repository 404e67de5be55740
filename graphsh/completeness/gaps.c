#include "graphsh/completeness/gaps.h"

#include "common/order.h"

#include <stdlib.h>

typedef struct {
    uint64_t start_ns, end_ns;
} LostSpan;

struct Gaps {
    uint32_t count;
    LostSpan spans[]; /* starts ascend, and each end is the latest so far */
};

static int compare_starts(const void *left, const void *right)
{
    const LostSpan *a = left, *b = right;
    return COMPARE(a->start_ns, b->start_ns);
}

Gaps *gaps_new(const Trace *trace, uint64_t origin_ns)
{
    const uint32_t count = trace_summary(trace)->gaps;
    Gaps *gaps = g_malloc(sizeof *gaps + count * sizeof(LostSpan));
    gaps->count = count;
    for (uint32_t i = 0; i < count; i++) {
        const TraceGap *gap = trace_gap(trace, i);
        gaps->spans[i] = (LostSpan){origin_ns + gap->start_ns, origin_ns + gap->end_ns};
    }
    qsort(gaps->spans, count, sizeof(LostSpan), compare_starts);
    for (uint32_t i = 1; i < count; i++)
        gaps->spans[i].end_ns = MAX(gaps->spans[i].end_ns, gaps->spans[i - 1].end_ns);
    return gaps;
}

void gaps_free(Gaps *gaps)
{
    g_free(gaps);
}

uint64_t gaps_next(const Gaps *gaps, uint64_t time_ns)
{
    uint32_t low = BISECT(middle, 0, gaps->count, gaps->spans[middle].end_ns < time_ns);
    return low < gaps->count ? MAX(gaps->spans[low].start_ns, time_ns) : UINT64_MAX;
}
