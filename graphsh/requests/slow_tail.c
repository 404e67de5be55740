#include "graphsh/requests/slow_tail.h"

#include "common/order.h"

#include <math.h>

/* The very slowest are all examined, since a rare cause would escape a sample. */
enum { SLOWEST_EXAMINED = 200, SLOW_SAMPLE = 400, TYPICAL_SAMPLE = 300 };
enum { MIN_EXCESS_PERCENT = 25 };
static const double FALSE_DISCOVERY_RATE = 0.01;

typedef struct {
    uint64_t latency_ns;
    RequestId id;
} RankedLatency;

static int compare_slowest_first(const void *left, const void *right)
{
    return COMPARE(((const RankedLatency *)right)->latency_ns,
                   ((const RankedLatency *)left)->latency_ns);
}

/* The median distance from the median, by walking outwards from it. */
static uint64_t median_deviation_ns(const RankedLatency *ranked, uint32_t count)
{
    const uint64_t median_ns = ranked[count / 2].latency_ns;
    uint64_t deviation_ns = 0;
    for (uint32_t first = count / 2, last = first; last - first < count / 2;) {
        const uint64_t above = first > 0 ? ranked[first - 1].latency_ns - median_ns : UINT64_MAX;
        const uint64_t below =
            last + 1 < count ? median_ns - ranked[last + 1].latency_ns : UINT64_MAX;
        deviation_ns = MIN(above, below);
        first -= above <= below;
        last += above > below;
    }
    return deviation_ns;
}

/* Some requests are always the slowest. Ordinary variation is taken to have an exponential tail,
 * with the spread of the middle half, and the Benjamini-Hochberg procedure finds those beyond it.
 */
static uint32_t count_slow(const RankedLatency *ranked, uint32_t count)
{
    const double deviation_of_unit_exponential = asinh(0.5);
    const uint64_t median_ns = ranked[count / 2].latency_ns;
    const double scale_ns =
        (double)MAX(median_deviation_ns(ranked, count), 1) / deviation_of_unit_exponential;
    uint32_t slow = 0;
    for (uint32_t i = 0; 100 * (ranked[i].latency_ns - median_ns) > MIN_EXCESS_PERCENT * median_ns;
         i++) {
        const double by_chance =
            count / 2.0 * exp(-(double)(ranked[i].latency_ns - median_ns) / scale_ns);
        if (by_chance <= FALSE_DISCOVERY_RATE * (i + 1))
            slow = i + 1;
    }
    return slow;
}

/* Cuts the ranks from `first` up to `end` into at most `most` parts, and takes one of each. */
static void sample(const RankedLatency *ranked, uint32_t first, uint32_t end, uint32_t most,
                   GArray *chosen)
{
    const uint64_t count = end - first, parts = MIN(count, most);
    for (uint64_t part = 0; part < parts; part++) {
        const uint64_t from = first + part * count / parts, to = first + (part + 1) * count / parts;
        const SampledRequest request = {ranked[(from + to) / 2].id, (uint32_t)(to - from)};
        g_array_append_val(chosen, request);
    }
}

SlowTail slow_tail_find(Context *context, const GArray *requests)
{
    const uint32_t count = requests->len;
    g_autofree RankedLatency *ranked = g_new0(RankedLatency, count);
    for (uint32_t i = 0; i < count; i++) {
        const RequestId id = g_array_index(requests, RequestId, i);
        ranked[i] =
            (RankedLatency){request_latency_ns(requests_get(context_requests(context), id)), id};
    }
    qsort(ranked, count, sizeof *ranked, compare_slowest_first);
    const SlowTail tail = {count,
                           count < SLOW_MIN_REQUESTS ? 0 : count_slow(ranked, count),
                           ranked[count / 2].latency_ns,
                           ranked[0].latency_ns,
                           ARRAY_OF(SampledRequest),
                           ARRAY_OF(SampledRequest)};
    if (tail.slow_count == 0)
        return tail;
    const uint32_t slowest = MIN(tail.slow_count, SLOWEST_EXAMINED);
    sample(ranked, 0, slowest, SLOWEST_EXAMINED, tail.slow);
    sample(ranked, slowest, tail.slow_count, SLOW_SAMPLE, tail.slow);
    sample(ranked, tail.slow_count, count, TYPICAL_SAMPLE, tail.typical);
    return tail;
}

void slow_tail_clear(SlowTail *tail)
{
    g_array_unref(tail->slow);
    g_array_unref(tail->typical);
}
