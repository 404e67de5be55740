/* Turns the shim's timestamps into nanoseconds since the trace's origin. */
#pragma once

#include "trace/vocabulary.h"

#include <time.h>

enum { CLOCK_SEGMENTS = 64 };
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

typedef struct {
    uint64_t start_ticks, start_ns;
    uint64_t ns_per_tick; /* times 2^32 */
} ClockSegment;

/* The counter and CLOCK_MONOTONIC at one moment. */
typedef struct {
    uint64_t ticks, ns;
} ClockReading;

/* The counter's rate is measured against CLOCK_MONOTONIC as time goes on. Each correction begins a
 * new segment where the last one stands, so a timestamp means the same whenever it is converted,
 * and order is kept across threads. */
typedef struct {
    bool uses_tsc;
    uint64_t origin_ns, origin_realtime_ns;
    ClockReading last;
    ClockSegment segments[CLOCK_SEGMENTS]; /* newest first */
} Clock;

uint64_t clock_system_ns(clockid_t id);

void clock_start(Clock *clock);

/* Moves the origin to now. */
void clock_restart(Clock *clock);

/* Call a few times a second. */
void clock_correct(Clock *clock);

uint64_t clock_ticks(const Clock *clock);
ClockReading clock_read(const Clock *clock);

static inline uint64_t clock_segment_ns(const ClockSegment *segment, uint64_t ticks)
{
    return segment->start_ns +
           (uint64_t)((__uint128_t)(ticks - segment->start_ticks) * segment->ns_per_tick >> 32);
}

static inline uint64_t clock_to_ns(const Clock *clock, uint64_t ticks)
{
    for (const ClockSegment *segment = clock->segments; segment < clock->segments + CLOCK_SEGMENTS;
         segment++)
        if (__builtin_expect(ticks >= segment->start_ticks, 1))
            return clock_segment_ns(segment, ticks);
    return clock->segments[CLOCK_SEGMENTS - 1].start_ns;
}

static inline uint64_t clock_now_ns(const Clock *clock)
{
    return clock_to_ns(clock, clock_ticks(clock));
}
