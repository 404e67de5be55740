/* Writing to the thread's ring, and waiting for the collector. */
#pragma once

#include "preload/state.h"

#include <linux/futex.h>
#include <time.h>

#pragma GCC visibility push(hidden)

void ring_start_clock(void);
uint64_t ring_slow_clock(void);
uint64_t ring_system_ns(clockid_t clock);

INLINE uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

INLINE uint64_t ring_now(void)
{
    return LIKELY(shim.uses_tsc) ? cpu_ticks() : ring_slow_clock();
}

INLINE bool collector_lives(void)
{
    return RELAXED(shim.region->collector) & FUTEX_TID_MASK;
}

/* The same, and ends the recording if it does not. */
bool collector_is_there(void);

/* Under WATCH_HOLDING: whether to leave this call out. The awaited one ends the holding. */
bool ring_holds_back(RowId id, uint32_t groups);
void ring_end_holding(void);

/* Also true if it has gone. */
bool collector_is_stalled(void);

/* The rest need signals held, and a thread that has joined since they were. */

/* Publishes a slot that is one phase of a call. False if it had to be dropped. */
bool ring_append(const Slot *slot);

/* Waits until the collector has read all that the thread has written. False if it is stalled. */
bool ring_await_collector(void);

/* Publishes `slot`, stamped now, and slot.value bytes. False if they had to be dropped. */
bool ring_note(Slot slot, const void *bytes);

/* The same, then waits for the collector's answer. */
bool ring_ask(Slot slot, const void *bytes, Answer *answer);

/* The slot that the thread wrote so many ago, from 1. It is there until the next is written. */
INLINE const void *ring_written_slot(uint32_t ago)
{
    return &self.view->slots[(self.ring->head - ago) & self.slot_mask];
}

/* Says that the thread has been busy with recording since then, unless that is too short to matter.
 * It never waits. */
void ring_note_stall(uint64_t since);

#pragma GCC visibility pop
