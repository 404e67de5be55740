/* Writing to the thread's ring, and waiting for the collector. */
#pragma once

#include "preload/machine.h"

#include <linux/futex.h>
#include <time.h>

#pragma GCC visibility push(hidden)

void ring_start_clock(void);
uint64_t ring_slow_clock(void);

INLINE uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

INLINE uint64_t ring_now(void)
{
    return LIKELY(shim.uses_tsc) ? machine_ticks() : ring_slow_clock();
}

INLINE bool collector_lives(void)
{
    return RELAXED(shim.region->collector) & FUTEX_TID_MASK;
}

/* The same, and ends the recording if it does not. */
bool collector_is_there(void);

/* Under WATCH_HOLDING: whether to leave this call out. The awaited one ends the holding. */
bool ring_holds_back(RowId id, uint32_t groups);

bool ring_publish_slowly(uint64_t time, uint64_t header, uint64_t object, uint64_t value);

/* Publishes one phase of a call, stamped now. False if it had to be dropped. */
INLINE bool ring_publish(RowId id, SlotKind kind, uint32_t flags, uint32_t stack, uint64_t object,
                         uint64_t value)
{
    const uint64_t time = ring_now();
    const uint64_t header =
        stack | (uint64_t)id << 32 | (uint64_t)kind << 48 | (uint64_t)flags << 56;
    return LIKELY(machine_publish(time, header, object, value)) ||
           ring_publish_slowly(time, header, object, value);
}

/* Waits until the collector has read all that the thread has written. False if it is stalled. */
bool ring_await_collector(void);

/* The rest need signals held, and a thread that has joined since they were. */

/* Publishes `slot`, stamped now, and slot.value bytes. False if they had to be dropped. */
bool ring_note(Slot slot, const void *bytes);

/* The same, then waits for the collector's answer. */
bool ring_ask(Slot slot, const void *bytes, Answer *answer);

/* Says that the thread has been busy with recording since then, unless that is too short to matter.
 * It never waits. */
void ring_note_stall(uint64_t since);

#pragma GCC visibility pop
