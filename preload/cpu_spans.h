/* Measures how much of a long time a thread was on a processor. The kernel is asked only at a
 * call's event, and only when its last answer is old. So each long span between two events ends
 * with a reading, and has one at its start or just before. */
#pragma once

#include "preload/state.h"

#pragma GCC visibility push(hidden)

enum {
    LONG_SPAN_TICKS = 1 << 20, /* about 0.4 ms, and 1 ms where a tick is a nanosecond */
    /* A call this long has probably blocked, which must not be counted for the span after it. */
    LONG_CALL_TICKS = 1 << 17,
};

void cpu_spans_read(CpuReading *reading, RowId id, uint64_t now, bool is_exit);

/* Call it once an event has been published with the time `now`. */
INLINE void cpu_spans_mark(RowId id, uint64_t now, bool is_exit)
{
    /* A signal handler may have forked since, and left the child without a ring. */
    Ring *ring = self.ring;
    if (UNLIKELY(!ring))
        return;
    CpuReading *last = &ring->cpu;
    if (UNLIKELY(now - last->read_at > LONG_SPAN_TICKS ||
                 (is_exit && now - last->edge_at > LONG_CALL_TICKS)))
        cpu_spans_read(last, id, now, is_exit);
    else
        last->edge_at = now;
}

#pragma GCC visibility pop
