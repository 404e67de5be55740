#include "graphsh/requests/arrival.h"

#include "common/id_table.h"
#include "graphsh/causes/waits.h"

typedef struct {
    const ConnectionCall *read; /* NULL before any */
    uint64_t arrival_ns;
} LastArrival;

struct ArrivalFinder {
    ExchangeList *list;
    GHashTable *kernel_times; /* by trace and CallId: the index of its TraceArrival */
    LastArrival *last_of_end;
};

ArrivalFinder *arrival_finder_new(ExchangeList *list)
{
    ArrivalFinder *finder = g_new(ArrivalFinder, 1);
    *finder = (ArrivalFinder){list, id_table_new(),
                              g_new0(LastArrival, channels_count(list->calls->channels))};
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
    const uint64_t polled_ns = tree_call(tree, read->last_wait).end_ns;
    if (polled_ns > last_use_ns)
        offer(exchange, ARRIVAL_POLL, polled_ns, read->last_wait);
}

/* The kernel's time is that of the last data received, to one of its ticks, so only the end of that
 * tick is sure not to be too early. */
static void offer_kernel_time(const ArrivalFinder *finder, Exchange *exchange, InvocationId read,
                              uint64_t earliest_ns)
{
    const CallTree *tree = finder->list->calls->tree;
    const TreeThread *thread = tree_thread(tree, tree_thread_of(tree, read));
    const uint32_t index =
        id_table_get(finder->kernel_times, (uintptr_t)thread->trace, tree_call_of(tree, read));
    if (index == NO_ID)
        return;
    const TraceArrival *arrival = trace_arrival(thread->trace, index);
    const uint64_t time_ns = thread->origin_ns + (uint64_t)MAX(arrival->latest_ns, 0);
    if (time_ns < earliest_ns)
        return;
    offer(exchange, ARRIVAL_KERNEL, time_ns, NO_ID);
    if (arrival->latest_ns < 0)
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
    const uint64_t accepted_ns = tree_call(tree, accept).end_ns;
    offer(exchange, ARRIVAL_POLL, accepted_ns, accept);
    if (read->time_ns >= accepted_ns + SHORTEST_WAIT_NS)
        exchange->doubts |= request_doubt_bit(REQUEST_DOUBT_ARRIVAL);
}

/* Ticks may come late on a busy machine. Where the ends take turns, a time before the connection's
 * previous read can only be such an error. Gives 0 if there is no such read. */
static uint64_t previous_read_ns(const ConnectionCalls *calls, EndId end,
                                 const ConnectionCall *read)
{
    while (read > &calls->calls[calls->first_of_end[end]])
        if ((--read)->kind == CONNECTION_READ)
            return read->time_ns;
    return 0;
}

/* A connection's calls arrive in order, whatever the kernel's coarse time says. */
static void keep_in_order(LastArrival *last, Exchange *exchange, const ConnectionCall *read)
{
    if (last->read && last->read <= read)
        exchange->arrival_ns = MAX(exchange->arrival_ns, last->arrival_ns);
    *last = (LastArrival){read, exchange->arrival_ns};
}

void arrival_find(const ArrivalFinder *finder, ExchangeId id, InvocationId send)
{
    const ExchangeList *list = finder->list;
    const ConnectionCalls *calls = list->calls;
    const CallTree *tree = calls->tree;
    Exchange *exchange = exchange_list_at(list, id);
    const ConnectionCall *read = exchange_list_first_call(list, id);
    exchange->arrival_ns = read->time_ns;
    exchange->arrival = ARRIVAL_READ;
    if (send != NO_ID) {
        offer(exchange, ARRIVAL_SEND, tree_call(tree, send).start_ns, send);
        return;
    }
    const End *end = channels_end(calls->channels, exchange->end);
    const bool is_first_use = read == &calls->calls[calls->first_of_end[exchange->end]];
    const uint64_t opened_ns = end->opened_by == NO_ID ? 0 : tree_call(tree, end->opened_by).end_ns;
    offer_poll(tree, exchange, read, is_first_use ? opened_ns : read[-1].time_ns);
    offer_kernel_time(finder, exchange, read->id,
                      exchange->protocol ? 0 : previous_read_ns(calls, exchange->end, read));
    if (exchange->arrival == ARRIVAL_READ && is_first_use && end->opening == OPENED_BY_ACCEPT &&
        end->opened_by != NO_ID)
        offer_accept(tree, exchange, read, end);
    keep_in_order(&finder->last_of_end[exchange->end], exchange, read);
}
