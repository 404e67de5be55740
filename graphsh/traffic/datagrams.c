/* Matches received datagrams to those sent. Of a batch only the count and the total are known. */
#include "graphsh/traffic/matching.h"

enum { LOOK_AHEAD = 256 }; /* sends that are tried for one datagram */

static bool is_from(const Flow *flow, const Transfer *read, const Transfer *write)
{
    return end_at(flow->traffic, read->end)->reads_unnamed ||
           end_at(flow->traffic, write->end)->end.peer == read->end;
}

static bool is_unsized(const Transfer *transfer)
{
    return transfer->messages > 1 || transfer->end_ns == UINT64_MAX;
}

/* A short buffer truncates a datagram. */
static bool may_hold(const Transfer *write, const Transfer *read)
{
    return read->messages > 1 || write->end_ns == UINT64_MAX || read->bytes <= write->bytes;
}

/* Exact unless both are batches. */
static uint64_t bytes_of(const Transfer *write, const Transfer *read, uint32_t messages)
{
    if (messages == read->messages)
        return read->bytes;
    if (messages == write->messages)
        return MIN(write->bytes, read->bytes);
    return (uint64_t)read->bytes * messages / read->messages;
}

/* Whether every datagram that was sent was seen to be read, or is still queued. */
static bool is_lossless(const Flow *flow)
{
    return !flow->doubt && flow->gap_ns == UINT64_MAX &&
           end_at(flow->traffic, flow->reads->end)->end.kind != CHANNEL_UDP;
}

/* A UDP_GRO socket takes a segmented send whole, and says so only in control data, which the
 * program need not ask for. Then its read counts as one datagram but has all of the send's bytes.
 */
static bool is_coalesced(const Flow *flow, const Transfer *write, const Transfer *read)
{
    const bool empty_follows = read + 1 < flow->reads + flow->read_count && read[1].bytes == 0;
    return read->messages == 1 && read->bytes > 0 && read->bytes == write->bytes &&
           !empty_follows && end_at(flow->traffic, read->end)->end.kind == CHANNEL_UDP;
}

/* Pairs sends and reads in order. Returns whether the trace agrees with that. */
static bool match_in_order(Flow *flow)
{
    uint32_t w = 0, used = 0;
    for (uint32_t r = 0; r < flow->read_count; r++) {
        const Transfer *read = &flow->reads[r];
        for (uint32_t wanted = read->messages; wanted > 0;) {
            /* A read of nothing is also how a SOCK_SEQPACKET connection ends. */
            if (w == flow->write_count)
                return read->bytes == 0 ||
                       read->end_ns > input_at(flow->traffic, flow->writes[w - 1].input)->end_ns;
            const Transfer *write = &flow->writes[w];
            if (!is_from(flow, read, write) || !may_hold(write, read) ||
                (flow->one_clock && write->start_ns > read->end_ns))
                return false;
            const uint32_t messages = MIN(wanted, write->messages - used);
            flow_deliver(flow, write, read, bytes_of(write, read, messages),
                         flow->doubt ?: write->doubt ?: read->doubt);
            wanted -= messages;
            used += used == 0 && is_coalesced(flow, write, read) ? write->messages : messages;
            if (used == write->messages)
                w++, used = 0;
        }
    }
    /* UDP drops what it has no room for, so what is left over need not be the last. */
    return w == flow->write_count || is_lossless(flow);
}

/* Whether only calls that raced kept the datagrams from pairing in order. */
static bool is_only_shuffled(const Flow *flow)
{
    int64_t unread = 0;
    for (uint32_t w = 0; w < flow->write_count; w++)
        unread += flow->writes[w].messages;
    for (uint32_t r = 0; r < flow->read_count; r++)
        unread -= flow->reads[r].bytes > 0 ? flow->reads[r].messages : 0;
    return unread == 0 && is_lossless(flow);
}

/* The earliest send of the read's size, or else the earliest that is longer; or NO_ID. Where
 * nothing is lost, a send overtakes only one that it overlaps. */
static uint32_t choose(const Flow *flow, const uint32_t *left, uint32_t first, const Transfer *read,
                       bool may_lose)
{
    uint32_t longer = NO_ID;
    for (uint32_t w = first; w < flow->write_count && w - first < LOOK_AHEAD; w++) {
        const Transfer *write = &flow->writes[w];
        if (write->start_ns > read->end_ns ||
            (!may_lose && longer != NO_ID && write->start_ns > flow->writes[longer].end_ns))
            break;
        if (left[w] == 0 || !is_from(flow, read, write) || !may_hold(write, read))
            continue;
        if (is_unsized(write) || is_unsized(read) || write->bytes == read->bytes)
            return w;
        longer = MIN(longer, w);
    }
    return longer;
}

/* A send that ended before this time was dropped, or read by an unrecorded call. */
static uint64_t stale_before_ns(const Flow *flow, const Transfer *read, uint32_t *empty,
                                uint32_t *begun)
{
    uint64_t stale_ns = MAX(
        input_at(flow->traffic, read->input)->origin_ns,
        end_at(flow->traffic, read->end)->created ? end_at(flow->traffic, read->end)->first_ns : 0);
    while (*empty < flow->empty_count && flow->empties[*empty].end_ns <= read->start_ns)
        ++*empty;
    while (*begun < flow->write_count && flow->writes[*begun].start_ns <= read->end_ns)
        ++*begun;
    if (*empty > 0 && flow->one_clock)
        stale_ns = MAX(stale_ns, flow->empties[*empty - 1].start_ns);
    /* A read that lasted until a send began was probably waiting, with nothing queued. */
    if (*begun > 0 && flow->writes[*begun - 1].start_ns > read->start_ns &&
        flow->writes[*begun - 1].start_ns - read->start_ns >
            read->end_ns - flow->writes[*begun - 1].start_ns)
        stale_ns = MAX(stale_ns, read->start_ns);
    return stale_ns;
}

static void match_by_size(Flow *flow)
{
    g_autofree uint32_t *left = g_new0(uint32_t, flow->write_count);
    for (uint32_t w = 0; w < flow->write_count; w++)
        left[w] = flow->writes[w].messages;
    const bool may_lose = !is_only_shuffled(flow);
    for (uint32_t r = 0, first = 0, oldest = 0, empty = 0, begun = 0; r < flow->read_count; r++) {
        const Transfer *read = &flow->reads[r];
        const uint64_t stale_ns = stale_before_ns(flow, read, &empty, &begun);
        while (first + 1 < begun && flow->writes[first].end_ns < stale_ns)
            first++;
        for (uint32_t wanted = read->messages; wanted > 0;) {
            uint32_t w = choose(flow, left, first, read, may_lose);
            if (w == NO_ID && !may_lose) /* what seemed stale must have been queued after all */
                w = choose(flow, left, oldest, read, may_lose);
            if (w == NO_ID)
                break;
            const uint32_t messages = MIN(wanted, left[w]);
            flow_deliver(flow, &flow->writes[w], read, bytes_of(&flow->writes[w], read, messages),
                         flow->doubt
                             ?: may_lose ? DOUBT_DATAGRAMS
                                         : DOUBT_SHUFFLED);
            wanted -= messages;
            left[w] -= is_coalesced(flow, &flow->writes[w], read) ? left[w] : messages;
            while (first < flow->write_count && (left[first] == 0 || first + LOOK_AHEAD / 2 < w))
                first++;
            while (oldest < first && (left[oldest] == 0 || oldest + LOOK_AHEAD < first))
                oldest++;
        }
    }
}

void datagrams_match(Flow *flow)
{
    const uint32_t before = flow->deliveries->len;
    flow_mark_races(flow, true);
    if (match_in_order(flow))
        return;
    g_array_set_size(flow->deliveries, before);
    flow->delivered = 0;
    match_by_size(flow);
}
