#include "collector/sampling/unsampled.h"

#include "collector/os/clock.h"

enum {
    /* Below either of these limits, too few threads have ended to change a profile. */
    LEAST_ENDS = 20,
    MOST_SAMPLES_PER_END = 200,
    /* The gap includes time in the kernel, so it is capped. */
    MOST_PERIODS_PER_END = 2,
    /* The totals are summed over every thread, and no thread can start meanwhile. */
    PAUSE_PER_MEASURING = 20,
};

static void measure(UnsampledTime *time, const Counters *counters, uint64_t samples)
{
    const uint64_t before_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
    const CounterTotals totals = counters_total(counters);
    const uint64_t cost_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    time->next_measure_ns = clock_system_ns(CLOCK_MONOTONIC) + PAUSE_PER_MEASURING * cost_ns;

    const int64_t gap_ns = (int64_t)(totals.cpu_ns - (samples + totals.lost) * time->period_ns);
    const int64_t most_ns =
        (int64_t)((time->ends - time->ends_measured) * MOST_PERIODS_PER_END * time->period_ns);
    /* It shrinks when the timers of living threads fire. */
    time->owed_ns += CLAMP(gap_ns - time->gap_ns, -most_ns, most_ns);
    time->gap_ns = gap_ns;
    time->ends_measured = time->ends;
}

void unsampled_expect(UnsampledTime *time, const Counters *counters, uint32_t ends,
                      uint64_t samples)
{
    time->ends += ends;
    time->ends_to_come = ends;
    const uint64_t least = MAX(LEAST_ENDS, samples / MOST_SAMPLES_PER_END);
    if (ends > 0 && time->ends >= least &&
        clock_system_ns(CLOCK_MONOTONIC) >= time->next_measure_ns)
        measure(time, counters, samples);
}

uint32_t unsampled_share(UnsampledTime *time)
{
    const int64_t part_ns = MAX(time->owed_ns, 0) / time->ends_to_come--;
    const int64_t shared_ns = time->rest_ns + part_ns;
    time->owed_ns -= part_ns;
    time->rest_ns = shared_ns % (int64_t)time->period_ns;
    return (uint32_t)(shared_ns / (int64_t)time->period_ns);
}
