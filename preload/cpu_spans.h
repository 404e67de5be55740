/* Measures how much of a long time a thread was on a processor. The kernel is asked only at a
 * call's entry or exit, and only when its last answer is old. So each long span ends with a
 * reading, and has one at its start or just before. Calls that make a single event, as free locks
 * do, take no part. */
#pragma once

#include "preload/state.h"

#pragma GCC visibility push(hidden)

enum {
    LONG_SPAN_TICKS = 1 << 20, /* about 0.4 ms */
    /* A call this long has probably blocked, which must not be counted for the span after it. */
    LONG_CALL_TICKS = 1 << 17,
};

void cpu_spans_read(RowId id, uint64_t now, bool is_exit);

/* Call it once an entry or exit has been published with the time `now`. */
INLINE void cpu_spans_mark(RowId id, uint64_t now, bool is_exit)
{
    CpuReading *last = &self.ring->cpu;
    if (UNLIKELY(now - last->read_at > LONG_SPAN_TICKS ||
                 (is_exit && now - last->edge_at > LONG_CALL_TICKS)))
        cpu_spans_read(id, now, is_exit);
    else
        last->edge_at = now;
}

#pragma GCC visibility pop
