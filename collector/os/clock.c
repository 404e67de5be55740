#include "collector/os/clock.h"

#include "cpu.h"

#include <glib.h>

uint64_t clock_system_ns(clockid_t id)
{
    struct timespec now;
    clock_gettime(id, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

/* The kernel uses the counter only if it is steady and agrees between processors. */
static bool kernel_uses_tsc(void)
{
    g_autofree char *source = NULL;
    return g_file_get_contents("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                               &source, NULL, NULL) &&
           g_str_equal(source, CPU_CLOCK_SOURCE "\n");
}

uint64_t clock_ticks(const Clock *clock)
{
    if (!clock->uses_tsc)
        return clock_system_ns(CLOCK_MONOTONIC);
    cpu_fence();
    return cpu_ticks();
}

/* Keeps the quickest of several readings, as any one may be interrupted. */
ClockReading clock_read(const Clock *clock)
{
    ClockReading reading = {0};
    uint64_t tightest = UINT64_MAX;
    for (int try = 0; try < 8; try++) {
        const uint64_t before = clock_ticks(clock), ns = clock_system_ns(CLOCK_MONOTONIC);
        const uint64_t width = clock_ticks(clock) - before;
        if (width < tightest) {
            tightest = width;
            reading = (ClockReading){clock->uses_tsc ? before + width / 2 : ns, ns};
        }
    }
    return reading;
}

static double measure_rate(Clock *clock)
{
    const uint64_t ticks = clock->last.ticks, ns = clock->last.ns;
    clock->last = clock_read(clock);
    return (double)(clock->last.ns - ns) / (double)(clock->last.ticks - ticks);
}

void clock_start(Clock *clock)
{
    *clock = (Clock){.uses_tsc = kernel_uses_tsc(), .segments[0].ns_per_tick = UINT64_C(1) << 32};
    if (clock->uses_tsc) {
        clock->last = clock_read(clock);
        g_usleep(1000);
        clock->segments[0].ns_per_tick = (uint64_t)(measure_rate(clock) * 0x1p32);
    }
    clock_restart(clock);
}

void clock_restart(Clock *clock)
{
    clock->last = clock_read(clock);
    clock->origin_ns = clock->last.ns;
    clock->origin_realtime_ns =
        clock_system_ns(CLOCK_REALTIME) - (clock_system_ns(CLOCK_MONOTONIC) - clock->origin_ns);
    const ClockSegment first = {clock->uses_tsc ? clock->last.ticks : clock->origin_ns, 0,
                                clock->segments[0].ns_per_tick};
    for (int i = 0; i < CLOCK_SEGMENTS; i++)
        clock->segments[i] = first;
}

void clock_correct(Clock *clock)
{
    /* Corrections are frequent at first, while the rate rests on a short measurement. */
    const uint64_t interval_ns = CLAMP(clock->last.ns - clock->origin_ns, NS_PER_MS, NS_PER_S);
    if (!clock->uses_tsc || clock_system_ns(CLOCK_MONOTONIC) - clock->last.ns < interval_ns)
        return;
    const double rate = measure_rate(clock);
    const uint64_t ticks = clock->last.ticks, shown_ns = clock_to_ns(clock, ticks);
    /* Aim to have made up the error in two seconds. */
    const double behind = (double)(clock->last.ns - clock->origin_ns) - (double)shown_ns;
    const double steered = rate * (1 + CLAMP(behind / (2 * NS_PER_S), -0.001, 0.001));
    memmove(clock->segments + 1, clock->segments, sizeof clock->segments - sizeof(ClockSegment));
    clock->segments[0] = (ClockSegment){ticks, shown_ns, (uint64_t)(steered * 0x1p32)};
}
