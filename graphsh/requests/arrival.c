#include "graphsh/requests/arrival.h"

#include "common/id_table.h"
#include "graphsh/causes/waits.h"

struct ArrivalFinder {
    ExchangeList *list;
    GHashTable *kernel_times; /* by trace and CallId: the index of its TraceArrival */
    ExchangeId *last_of_end;  /* by EndId: the latest incoming exchange, or NO_ID */
};

/* A tick that is counted late makes the kernel's time too early, by up to about this much. */
enum { LONGEST_TICK_NS = 10000000 };

ArrivalFinder *arrival_finder_new(ExchangeList *list)
{
    ArrivalFinder *finder = g_new(ArrivalFinder, 1);
    *finder =
        (ArrivalFinder){list, id_table_new(), no_ids_new(channels_count(list->calls->channels))};
    for (uint32_t i = 0; i < tree_trace_count(list->calls->tree); i++) {
        const Trace *trace = tree_trace(list->calls->tree, i);
        for (uint32_t index = 0; index < trace_summary(trace)->arrivals; index++)
            id_table_set(finder->kernel_times, (uintptr_t)trace, trace_arrival(trace, index)->call,
                         index);
    }
    return finder;
}

void arrival_finder_free(ArrivalFinder *finder)
{
    g_hash_table_unref(finder->kernel_times);
    g_free(finder->last_of_end);
    g_free(finder);
}

static void offer(Exchange *exchange, ArrivalEvidence evidence, uint64_t time_ns, InvocationId call)
{
    if (time_ns < exchange->arrival_ns) {
        exchange->arrival_ns = time_ns;
        exchange->arrival = evidence;
        exchange->arrival_call = call;
    }
}

/* A trace does not say which descriptors a poll found ready, only how many. It announced the bytes
 * of a read that is within that number, was the connection's first use since, and did not wait. */
static void offer_poll(const CallTree *tree, Exchange *exchange, const ConnectionCall *read,
                       uint64_t last_use_ns)
{
    if (!read->fits_poll || read->last_wait == NO_ID || connection_call_blocked(tree, read, 0))
        return;
    const uint64_t polled_ns = tree_end_ns(tree, read->last_wait);
    if (polled_ns > last_use_ns)
        offer(exchange, ARRIVAL_POLL, polled_ns, read->last_wait);
}

/* The kernel's times for a read, as from tree_call(); they may precede the first trace. Returns
 * false if it has none. */
static bool find_kernel_times(const ArrivalFinder *finder, InvocationId read, TraceArrival *times)
{
    const CallTree *tree = finder->list->calls->tree;
    const TreeThread *thread = tree_thread(tree, tree_thread_of(tree, read));
    const uint32_t index =
        id_table_get(finder->kernel_times, (uintptr_t)thread->trace, tree_call_of(tree, read));
    if (index == NO_ID)
        return false;
    *times = *trace_arrival(thread->trace, index);
    times->earliest_ns += (int64_t)thread->origin_ns;
    times->latest_ns += (int64_t)thread->origin_ns;
    return true;
}

/* Only the latest of the kernel's times is not too early. */
static void offer_kernel_time(const CallTree *tree, Exchange *exchange, const TraceArrival *times)
{
    const int64_t origin_ns =
        (int64_t)tree_thread(tree, tree_thread_of(tree, exchange->call.first))->origin_ns;
    offer(exchange, ARRIVAL_KERNEL, (uint64_t)MAX(times->latest_ns, origin_ns), NO_ID);
    if (times->latest_ns < origin_ns)
        exchange->doubts |= request_doubt_bit(REQUEST_DOUBT_CUT);
}

/* Most clients send as soon as they have connected, but nothing shows that this one did. Where the
 * kernel's times were recorded, the lack of one shows that the bytes had not waited long. */
static void offer_accept(const CallTree *tree, Exchange *exchange, const ConnectionCall *read,
                         const End *end)
{
    const Trace *trace = tree_thread(tree, tree_thread_of(tree, read->id))->trace;
    if (connection_call_blocked(tree, read, 0) ||
        (end->kind == CHANNEL_TCP && trace_summary(trace)->arrivals > 0))
        return;
    const InvocationId accept = end->opened_by;
    const uint64_t accepted_ns = tree_end_ns(tree, accept);
    offer(exchange, ARRIVAL_POLL, accepted_ns, accept);
    if (read->time_ns >= accepted_ns + SHORTEST_WAIT_NS)
        exchange->doubts |= request_doubt_bit(REQUEST_DOUBT_ARRIVAL);
}

/* The time before which it cannot have come, by the order of its connection. A peer is taken to
 * have waited for the reply before, unless this call was read first, or the kernel had it long
 * before. */
static uint64_t find_turn_ns(const CallTree *tree, const Exchange *exchange, const Exchange *before)
{
    if (before->reply.first == NO_ID)
        return before->arrival_ns;
    const uint64_t replied_ns = tree_start_ns(tree, before->reply.first);
    const bool overlaps = tree_end_ns(tree, exchange->call.first) < replied_ns ||
                          exchange->arrival_ns + LONGEST_TICK_NS < replied_ns ||
                          (exchange->arrival == ARRIVAL_POLL && exchange->arrival_ns < replied_ns);
    return overlaps ? before->arrival_ns : replied_ns;
}

/* The last time at which the connection was seen to have nothing of this read's, or 0. A poll or a
 * read that then had to wait found nothing when it began. */
static uint64_t find_absence_ns(const CallTree *tree, const Exchange *exchange,
                                const ConnectionCall *read, bool is_first_use)
{
    if (connection_call_blocked(tree, read, 0))
        return tree_start_ns(tree, read->id);
    uint64_t absence_ns = 0;
    if (!is_first_use && read[-1].kind == CONNECTION_FOUND_EMPTY)
        absence_ns = tree_start_ns(tree, read[-1].id);
    if (exchange->arrival == ARRIVAL_POLL) {
        const TreeCall poll = tree_call(tree, exchange->arrival_call);
        if (poll.role == ROLE_POLL && poll.end_ns >= poll.start_ns + SHORTEST_WAIT_NS)
            absence_ns = MAX(absence_ns, poll.start_ns);
    }
    return absence_ns;
}

/* The kernel times the last data that came, which says little of a call that had another behind it,
 * in the same read or still in the socket. */
static bool came_last(const ArrivalFinder *finder, const Exchange *exchange,
                      const ConnectionCall *read)
{
    const ConnectionCalls *calls = finder->list->calls;
    if (exchange->call.bytes < read->bytes)
        return false;
    const ConnectionCall *end = &calls->calls[calls->first_of_end[exchange->end + 1]];
    for (const ConnectionCall *next = read + 1; next < end; next++) {
        TraceArrival times;
        if (next->kind != CONNECTION_READ)
            continue;
        if (!find_kernel_times(finder, next->id, &times) ||
            times.latest_ns >= (int64_t)read->time_ns)
            return true;
        if (next->id > exchange->call.last)
            return false;
    }
    return true;
}

/* From the evidence of the server's own end. */
static void estimate(const ArrivalFinder *finder, Exchange *exchange, const ConnectionCall *read,
                     const Exchange *before)
{
    const ConnectionCalls *calls = finder->list->calls;
    const CallTree *tree = calls->tree;
    const End *end = channels_end(calls->channels, exchange->end);
    const bool is_first_use = read == &calls->calls[calls->first_of_end[exchange->end]];
    const uint64_t opened_ns = end->opened_by == NO_ID ? 0 : tree_end_ns(tree, end->opened_by);
    offer_poll(tree, exchange, read, is_first_use ? opened_ns : read[-1].time_ns);
    uint64_t earliest_ns = find_absence_ns(tree, exchange, read, is_first_use);
    TraceArrival times;
    if (find_kernel_times(finder, read->id, &times)) {
        offer_kernel_time(tree, exchange, &times);
        if (times.earliest_ns == times.latest_ns || came_last(finder, exchange, read))
            earliest_ns = MAX(earliest_ns, (uint64_t)MAX(times.earliest_ns, 0));
    }
    if (exchange->arrival == ARRIVAL_READ && is_first_use && end->opening == OPENED_BY_ACCEPT &&
        end->opened_by != NO_ID)
        offer_accept(tree, exchange, read, end);
    if (before) {
        const uint64_t turn_ns = find_turn_ns(tree, exchange, before);
        exchange->arrival_ns = MAX(exchange->arrival_ns, turn_ns);
        earliest_ns =
            MAX(earliest_ns, turn_ns == before->arrival_ns ? turn_ns - before->margin_ns : turn_ns);
    }
    exchange->margin_ns = exchange->arrival_ns - MIN(earliest_ns, exchange->arrival_ns);
}

void arrival_find(ArrivalFinder *finder, ExchangeId id, InvocationId send)
{
    const ExchangeList *list = finder->list;
    Exchange *exchange = exchange_list_at(list, id);
    const ExchangeId last = finder->last_of_end[exchange->end];
    const Exchange *before = last == NO_ID ? NULL : exchange_list_at(list, last);
    finder->last_of_end[exchange->end] = id;
    const ConnectionCall *read = exchange_list_first_call(list, id);
    exchange->arrival_ns = read->time_ns;
    exchange->arrival = ARRIVAL_READ;
    if (send == NO_ID)
        estimate(finder, exchange, read, before);
    else
        offer(exchange, ARRIVAL_SEND, tree_start_ns(list->calls->tree, send), send);
}
