#include "preload/arrivals.h"

#include "preload/kernel.h"

#include <linux/tcp.h>
#include <netinet/in.h>

enum {
    /* About a millisecond. Bytes that are read this soon after the former have not waited long,
     * unless those had. */
    PROMPT_TICKS = 1 << 21,
    /* Two of the kernel's usual ticks. A lower age is within the error of the kernel's time. */
    OLD_DATA_MS = 8,
    /* One late receive is often followed by another, which needs the state at the one before it. */
    PROMPT_RECEIVES_ASKED = 16,
    /* Each round trip moves the smoothed time by an eighth of their difference (RFC 6298). */
    RTT_SMOOTHING = 8,
};

/* netinet/tcp.h has these, but lacks the newer fields of tcp_info. */
enum { TCP_STATE_ESTABLISHED = 1, TCP_STATE_CLOSE_WAIT = 8 };

/* If one segment has come since the baseline, with these bytes and the acknowledgement of what was
 * sent since, the kernel has timed that round trip in microseconds. Returns its end, or 0. */
static uint64_t find_round_trip_end_ns(const ArrivalHints *hints, const struct tcp_info *info,
                                       uint64_t bytes)
{
    if (!hints->has_baseline || !hints->sent_ns || info->tcpi_segs_in != hints->segments + 1 ||
        (uint32_t)info->tcpi_bytes_received - hints->bytes_received < bytes ||
        (uint32_t)info->tcpi_bytes_acked == hints->bytes_acked || info->tcpi_unacked)
        return 0;
    const int64_t before_us = hints->smoothed_rtt_us;
    const int64_t trip_us = before_us + RTT_SMOOTHING * (info->tcpi_rtt - before_us);
    return trip_us > 0 ? hints->sent_ns + (uint64_t)trip_us * 1000 : 0;
}

INLINE bool read_info(const Call *call, struct tcp_info *info)
{
    const socklen_t needed = offsetof(struct tcp_info, tcpi_min_rtt);
    socklen_t size = needed;
    return KERNEL(getsockopt, call->entry.fd, IPPROTO_TCP, TCP_INFO, info, &size) == 0 &&
           size >= needed;
}

/* The kernel counts the data's age in its ticks, of which the coarse clock tells the latest. If the
 * clock has moved meanwhile, the thread may have been preempted with an age that is out of date. */
INLINE bool read_info_and_tick(const Call *call, struct tcp_info *info, uint64_t *coarse_ns)
{
    const uint64_t before_ns = ring_system_ns(CLOCK_MONOTONIC_COARSE);
    if (!read_info(call, info))
        return false;
    *coarse_ns = ring_system_ns(CLOCK_MONOTONIC_COARSE);
    if (*coarse_ns == before_ns)
        return true;
    const bool is_read = read_info(call, info);
    *coarse_ns = ring_system_ns(CLOCK_MONOTONIC_COARSE);
    return is_read;
}

static void publish_arrival(const Call *call, uint64_t coarse_ns, uint32_t age_ms,
                            uint64_t exact_ns)
{
    const uint64_t now_ns = ring_system_ns(CLOCK_MONOTONIC);
    const uint64_t exact_age_us = now_ns > exact_ns ? (now_ns - exact_ns) / 1000 + 1 : 1;
    thread_publish(call->id, SLOT_ARRIVAL, 0,
                   exact_ns && exact_age_us <= UINT32_MAX ? (uint32_t)exact_age_us : 0,
                   age_ms * UINT64_C(1000000) + now_ns - coarse_ns, 0);
}

static void take_baseline(ArrivalHints *hints, const struct tcp_info *info)
{
    hints->has_baseline = hints->prompt_receives > 0 && info->tcpi_rtt && !info->tcpi_unacked &&
                          !info->tcpi_notsent_bytes;
    hints->smoothed_rtt_us = info->tcpi_rtt;
    hints->segments = info->tcpi_segs_in;
    hints->bytes_received = (uint32_t)info->tcpi_bytes_received;
    hints->bytes_acked = (uint32_t)info->tcpi_bytes_acked;
    hints->sent_ns = 0;
}

HOT __attribute__((noinline)) static void ask_kernel(ArrivalHints *hints, const Call *call,
                                                     uint64_t bytes, bool may_be_late)
{
    struct tcp_info info;
    uint64_t coarse_ns = 0;
    hints->lacks_times =
        !(may_be_late ? read_info_and_tick(call, &info, &coarse_ns) : read_info(call, &info));
    if (hints->lacks_times)
        return;
    hints->is_behind = info.tcpi_last_data_recv >= OLD_DATA_MS;
    if (may_be_late) {
        publish_arrival(call, coarse_ns, info.tcpi_last_data_recv,
                        find_round_trip_end_ns(hints, &info, bytes));
        /* The count is exact only with nothing in flight, and until a FIN is sent. */
        if (!info.tcpi_unacked &&
            (info.tcpi_state == TCP_STATE_ESTABLISHED || info.tcpi_state == TCP_STATE_CLOSE_WAIT))
            thread_publish(call->id, SLOT_SENT_COUNT, 0, 0,
                           info.tcpi_bytes_acked + info.tcpi_notsent_bytes, 0);
    }
    /* The count is known only while every receive is asked at, or is within it. */
    const uint64_t had =
        hints->unread + ((uint32_t)info.tcpi_bytes_received - hints->bytes_received);
    hints->unread = hints->prompt_receives > 0 && had > bytes ? (uint32_t)(had - bytes) : 0;
    hints->prompt_receives = may_be_late ? PROMPT_RECEIVES_ASKED : hints->prompt_receives - 1;
    take_baseline(hints, &info);
}

HOT void arrivals_report(ArrivalHints *hints, const Call *call, uint64_t bytes)
{
    if (hints->lacks_times)
        return;
    const uint64_t now = ring_now();
    const bool may_be_late = now - hints->received_at > PROMPT_TICKS || hints->is_behind;
    hints->received_at = now;
    /* A body that came with its header changes nothing that the kernel has just said. */
    if (!may_be_late && !hints->sent_ns && bytes <= hints->unread)
        hints->unread -= (uint32_t)bytes;
    else if (may_be_late || hints->prompt_receives > 0)
        ask_kernel(hints, call, bytes, may_be_late);
}
