#include "collector/sampling/unsampled.h"

#include "collector/os/clock.h"

enum {
    /* With fewer ends than either of these, too little can be missing to change a profile. */
    LEAST_ENDS = 20,
    MOST_SAMPLES_PER_END = 200,
    /* The gap holds the kernel's time too, so it is believed only this far. */
    MOST_PERIODS_PER_END = 2,
    /* The totals are summed over every thread, and no thread can start meanwhile. */
    PAUSE_PER_MEASURING = 20,
};

static void measure(Shortfall *shortfall, const Counters *counters, uint64_t samples)
{
    const uint64_t before_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
    const CounterTotals totals = counters_total(counters);
    const uint64_t cost_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    shortfall->next_measure_ns = clock_system_ns(CLOCK_MONOTONIC) + PAUSE_PER_MEASURING * cost_ns;

    const int64_t gap_ns =
        (int64_t)(totals.cpu_ns - (samples + totals.lost) * shortfall->period_ns);
    const int64_t most_ns = (int64_t)((shortfall->ends - shortfall->ends_measured) *
                                      MOST_PERIODS_PER_END * shortfall->period_ns);
    /* It shrinks when the timers of living threads fire. */
    shortfall->owed_ns += CLAMP(gap_ns - shortfall->gap_ns, -most_ns, most_ns);
    shortfall->gap_ns = gap_ns;
    shortfall->ends_measured = shortfall->ends;
}

void shortfall_expect(Shortfall *shortfall, const Counters *counters, uint32_t ends,
                      uint64_t samples)
{
    shortfall->ends += ends;
    shortfall->ends_to_come = ends;
    const uint64_t least = MAX(LEAST_ENDS, samples / MOST_SAMPLES_PER_END);
    if (ends > 0 && shortfall->ends >= least &&
        clock_system_ns(CLOCK_MONOTONIC) >= shortfall->next_measure_ns)
        measure(shortfall, counters, samples);
}

uint32_t shortfall_deal(Shortfall *shortfall)
{
    const int64_t part_ns = MAX(shortfall->owed_ns, 0) / shortfall->ends_to_come--;
    const int64_t dealt_ns = shortfall->change_ns + part_ns;
    shortfall->owed_ns -= part_ns;
    shortfall->change_ns = dealt_ns % (int64_t)shortfall->period_ns;
    return (uint32_t)(dealt_ns / (int64_t)shortfall->period_ns);
}
