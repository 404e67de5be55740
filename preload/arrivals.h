/* Asks the kernel when a TCP socket's data arrived. It only reads TCP_INFO, which changes nothing
 * about the socket. */
#pragma once

#include "preload/call.h"

#pragma GCC visibility push(hidden)

/* Of one socket, and all zero at first. Threads may race for it, so the collector checks what
 * follows from it against the kernel's own coarser time. */
typedef struct {
    uint64_t received_at; /* by ring_now() */
    /* What the kernel said at the last receive, if `has_baseline`. */
    uint32_t smoothed_rtt_us, segments, bytes_received, bytes_acked;
    uint64_t sent_ns;        /* when the first send since then began, or 0 */
    uint32_t unread;         /* bytes that the kernel had then, and that are yet to be read */
    uint8_t prompt_receives; /* how many more to ask at, though they come promptly */
    bool has_baseline, lacks_times;
    bool is_behind; /* the data was old at the last receive, as any that it left must be */
} ArrivalHints;

/* Call it just before the real send. */
INLINE void arrivals_note_send(ArrivalHints *hints)
{
    if (hints->has_baseline && !hints->sent_ns)
        hints->sent_ns = ring_system_ns(CLOCK_MONOTONIC);
}

/* For a receive that is open and has taken `bytes`. */
void arrivals_report(ArrivalHints *hints, const Call *call, uint64_t bytes);

#pragma GCC visibility pop
