#include "graphsh/requests/crossing_requests.h"

#include "common/order.h"

typedef struct {
    ConnectionUse use;
    uint32_t number; /* of its exchange, or NO_ID where calls are answered in order */
    bool is_reply;
    uint64_t arrival_ns; /* of a call */
} Half;

GArray *crossing_halves_new(void)
{
    return ARRAY_OF(Half);
}

static uint32_t index_of(const CallTree *tree, const Trace *trace)
{
    uint32_t index = 0;
    while (tree_trace(tree, index) != trace)
        index++;
    return index;
}

ConnectionUse connection_use(const TraceSet *set, const CallTree *tree, InvocationId id)
{
    const Trace *trace = tree_thread(tree, tree_thread_of(tree, id))->trace;
    const uint32_t index = index_of(tree, trace);
    const TraceCall call = trace_call(trace, tree_call_of(tree, id));
    const TraceThread *thread = trace_thread(trace, call.thread);
    const uint32_t descriptor = trace_find_descriptor(trace, thread->process, call.object);
    const uint64_t identity =
        descriptor == NO_ID ? 0 : trace_descriptor(trace, descriptor)->identity;
    return (ConnectionUse){{identity ?: call.object, index},
                           trace_set_origin_ns(set, index) + call.end_ns,
                           thread->tid};
}

static int compare_connections(ConnectionKey a, ConnectionKey b)
{
    return COMPARE(a.trace, b.trace) ?: COMPARE(a.identity, b.identity);
}

bool connection_uses_agree(const ConnectionUse *a, const ConnectionUse *b)
{
    return compare_connections(a->connection, b->connection) == 0 && a->time_ns == b->time_ns;
}

uint64_t connection_use_time_ns(const TraceSet *set, const CallTree *tree, InvocationId call,
                                uint64_t time_ns)
{
    const TreeThread *thread = tree_thread(tree, tree_thread_of(tree, call));
    const uint64_t shifted_ns = time_ns + trace_set_origin_ns(set, index_of(tree, thread->trace));
    return shifted_ns - MIN(shifted_ns, thread->origin_ns);
}

/* Those that the next window begins too late to see. */
static void find_calls(const TraceSet *set, Context *context, WindowShare share, GArray *halves)
{
    const Exchanges *exchanges = context_exchanges(context);
    const CallTree *tree = context->tree;
    for (ExchangeId id = 0; id < exchanges_count(exchanges); id++) {
        const Exchange *exchange = exchanges_get(exchanges, id);
        const InvocationId read = exchange->call.first, write = exchange->reply.last;
        if (!exchange->is_incoming || exchange->one_way ||
            (write != NO_ID && !(exchange->doubts & request_doubt_bit(REQUEST_DOUBT_CUT)) &&
             connection_use_time_ns(set, tree, write, tree_end_ns(tree, write)) <
                 share.next_own_ns))
            continue;
        const Half half = {connection_use(set, tree, read), exchange->number, false,
                           connection_use_time_ns(set, tree, read, exchange->arrival_ns)};
        if (half.use.time_ns < share.next_ns)
            g_array_append_val(halves, half);
    }
}

static void find_replies(const TraceSet *set, Context *context, WindowShare share, GArray *halves)
{
    FOR_EACH(const UncalledReply, reply, exchanges_uncalled_replies(context_exchanges(context))) {
        const Half half = {connection_use(set, context->tree, reply->write), reply->number, true,
                           0};
        if (half.use.time_ns >= share.own_ns && half.use.time_ns < share.next_own_ns)
            g_array_append_val(halves, half);
    }
}

void crossing_find_halves(const TraceSet *set, Context *context, WindowShare share, GArray *halves)
{
    find_calls(set, context, share, halves);
    find_replies(set, context, share, halves);
}

static int compare_exchanges(const Half *a, const Half *b)
{
    return compare_connections(a->use.connection, b->use.connection)
               ?: COMPARE(a->number, b->number);
}

static int compare_halves(const void *left, const void *right)
{
    const Half *a = left, *b = right;
    return compare_exchanges(a, b) ?: COMPARE(a->use.time_ns, b->use.time_ns);
}

static int compare_longest_first(const void *left, const void *right)
{
    const CrossingRequest *a = left, *b = right;
    return COMPARE(b->write.time_ns - b->arrival_ns, a->write.time_ns - a->arrival_ns)
               ?: COMPARE(a->arrival_ns, b->arrival_ns);
}

/* Each reply goes with the oldest call of its connection and number that has none. */
GArray *crossing_join_halves(GArray *halves)
{
    g_array_sort(halves, compare_halves);
    GArray *requests = ARRAY_OF(CrossingRequest);
    const Half *call = (const Half *)halves->data;
    FOR_EACH(const Half, half, halves) {
        while (call < half && (call->is_reply || compare_exchanges(call, half) != 0))
            call++;
        if (!half->is_reply || call == half)
            continue;
        g_array_append_vals(requests, &(CrossingRequest){call->use, half->use, call->arrival_ns},
                            1);
        call++;
    }
    g_array_sort(requests, compare_longest_first);
    return requests;
}
