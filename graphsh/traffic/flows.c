/* Sorts the transfers into flows, and judges what is known of each. */
#include "common/column.h"
#include "common/order.h"
#include "graphsh/traffic/matching.h"

#include <stdlib.h>

enum { KINDS = TRANSFER_EMPTY + 1 };

static int compare_transfers(const void *left, const void *right)
{
    const Transfer *a = left, *b = right;
    return COMPARE(transfer_order_ns(a), transfer_order_ns(b)) ?: COMPARE(a->id, b->id);
}

static void sort_transfers(Transfer *transfers, uint32_t count)
{
    for (uint32_t i = 1; i < count; i++)
        if (compare_transfers(&transfers[i - 1], &transfers[i]) > 0) {
            qsort(transfers, count, sizeof *transfers, compare_transfers);
            return;
        }
}

void flow_deliver(Flow *flow, const Transfer *write, const Transfer *read, uint64_t bytes,
                  Doubt doubt)
{
    if (!doubt && MAX(read->end_ns, write->start_ns) >= flow->gap_ns)
        doubt = DOUBT_GAP;
    if (flow->is_translated && (!doubt || doubt == DOUBT_TIMING))
        doubt = DOUBT_TRANSLATED;
    const Delivery delivery = {.write = write->id,
                               .read = read->id,
                               .bytes = bytes,
                               .offset = flow->delivered,
                               .inferred = doubt != DOUBT_NONE,
                               .doubt = doubt};
    g_array_append_val(flow->deliveries, delivery);
    flow->delivered += bytes;
}

static uint64_t size_of(const Transfer *transfer, bool by_message)
{
    return by_message ? transfer->messages : transfer->bytes;
}

/* Overlapping writes are still in order if all of the earlier had been read when the later began.
 */
static void mark_racing_writes(Flow *flow, bool by_message)
{
    uint64_t written = 0, taken = 0, busy_ns = 0;
    for (uint32_t i = 0, r = 0; i < flow->write_count; i++) {
        Transfer *write = &flow->writes[i];
        for (; r < flow->read_count && flow->reads[r].end_ns <= write->start_ns; r++)
            taken += size_of(&flow->reads[r], by_message);
        if (flow->one_clock && taken >= written)
            busy_ns = 0;
        if (i > 0 && busy_ns > write->start_ns)
            write[-1].doubt = write->doubt = DOUBT_WRITERS;
        busy_ns = MAX(busy_ns, write->end_ns);
        written += size_of(write, by_message);
    }
}

/* Overlapping reads are still in order if the earlier took all that had been written by its end. */
static void mark_racing_reads(Flow *flow, bool by_message)
{
    uint64_t written = 0, taken = 0, busy_ns = UINT64_MAX;
    for (uint32_t i = 0; i < flow->write_count; i++)
        written += size_of(&flow->writes[i], by_message);
    for (uint32_t i = 0; i < flow->read_count; i++)
        taken += size_of(&flow->reads[i], by_message);
    for (uint32_t i = flow->read_count, w = flow->write_count; i-- > 0;) {
        Transfer *read = &flow->reads[i];
        for (; w > 0 && flow->writes[w - 1].start_ns >= read->end_ns; w--)
            written -= size_of(&flow->writes[w - 1], by_message);
        if (flow->one_clock && taken >= written)
            busy_ns = UINT64_MAX;
        if (busy_ns < read->end_ns)
            read[1].doubt = read->doubt = DOUBT_READERS;
        busy_ns = MIN(busy_ns, read->start_ns);
        taken -= size_of(read, by_message);
    }
}

void flow_mark_races(Flow *flow, bool by_message)
{
    mark_racing_writes(flow, by_message);
    mark_racing_reads(flow, by_message);
}

static void judge_users(Flow *flow, const Transfer *transfers, uint32_t count, uint32_t host)
{
    for (uint32_t i = 0; i < count; i++) {
        if (i > 0 && transfers[i].end == transfers[i - 1].end &&
            transfers[i].input == transfers[i - 1].input)
            continue;
        const EndState *state = end_at(flow->traffic, transfers[i].end);
        const TraceEnds *input = input_at(flow->traffic, transfers[i].input);
        flow->one_clock &= input->host == host;
        flow->gap_ns = MIN(flow->gap_ns, gaps_next(input->gaps, state->first_ns));
        if (!flow->doubt)
            flow->doubt = state->doubt;
        if (!flow->doubt && !state->created && state->end.opened_by == NO_ID)
            flow->doubt = DOUBT_LATE_START;
    }
}

static void match_flow(Flow *flow, const EndState *inbox)
{
    judge_users(flow, flow->writes, flow->write_count, inbox->host);
    judge_users(flow, flow->reads, flow->read_count, inbox->host);
    flow->is_translated = inbox->end.translation == TRANSLATION_INFERRED;
    if (inbox->end.kind == CHANNEL_EVENTFD)
        counters_match(flow);
    else if (is_datagram(inbox->end.kind))
        datagrams_match(flow);
    else
        streams_match(flow, inbox);
}

/* SIZE_MAX for a write to something that is not traced. */
static size_t flow_bucket_of(const void *traffic, const Transfer *transfer)
{
    const EndState *state = end_at(traffic, transfer->end);
    const EndId flow = transfer->kind == TRANSFER_WRITE ? state->outbox : state->inbox;
    return flow == NO_ID ? SIZE_MAX : (size_t)flow * KINDS + transfer->kind;
}

uint32_t *transfers_fill_buckets(const Traffic *traffic, BucketOf *bucket_of, const void *data,
                                 uint32_t *bounds, size_t buckets)
{
    const Transfer *all = (const Transfer *)traffic->transfers->data;
    for (uint32_t i = 0; i < traffic->transfers->len; i++)
        if (bucket_of(data, &all[i]) != SIZE_MAX)
            bounds[bucket_of(data, &all[i])]++;
    for (size_t bucket = 1; bucket <= buckets; bucket++)
        bounds[bucket] += bounds[bucket - 1];
    uint32_t *order = g_new(uint32_t, bounds[buckets] + 1);
    for (uint32_t i = traffic->transfers->len; i-- > 0;)
        if (bucket_of(data, &all[i]) != SIZE_MAX)
            order[--bounds[bucket_of(data, &all[i])]] = i;
    return order;
}

void flows_match(Traffic *traffic, GArray *deliveries)
{
    const size_t buckets = (size_t)traffic->ends->len * KINDS;
    g_autofree uint32_t *bounds = g_new0(uint32_t, buckets + 1);
    g_autofree uint32_t *order =
        transfers_fill_buckets(traffic, flow_bucket_of, traffic, bounds, buckets);
    g_autoptr(GArray) gathered = column_array_new(Transfer, bounds[buckets]);
    for (EndId id = 0; id < traffic->ends->len; id++) {
        const uint32_t *bound = &bounds[(size_t)id * KINDS];
        Flow flow = {.traffic = traffic,
                     .write_count = bound[1] - bound[0],
                     .read_count = bound[2] - bound[1],
                     .empty_count = bound[3] - bound[2],
                     .one_clock = true,
                     .gap_ns = UINT64_MAX,
                     .deliveries = deliveries};
        if (flow.write_count == 0 || flow.read_count == 0)
            continue;
        flow.writes = (Transfer *)g_array_set_size(gathered, bound[KINDS] - bound[0])->data;
        for (uint32_t i = 0; i < gathered->len; i++)
            flow.writes[i] = g_array_index(traffic->transfers, Transfer, order[bound[0] + i]);
        flow.reads = flow.writes + flow.write_count;
        flow.empties = flow.reads + flow.read_count;
        for (int kind = 0; kind < KINDS; kind++)
            sort_transfers(flow.writes + (bound[kind] - bound[0]), bound[kind + 1] - bound[kind]);
        match_flow(&flow, end_at(traffic, id));
    }
}
