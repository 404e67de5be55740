#include "graphsh/requests/crossing_requests.h"

#include "common/id_table.h"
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

static ConnectionUse use_of(const TraceSet *set, const CallTree *tree, uint32_t index, CallId id)
{
    const Trace *trace = tree_trace(tree, index);
    const TraceCall call = trace_call(trace, id);
    const TraceThread *thread = trace_thread(trace, call.thread);
    const uint32_t descriptor = trace_find_descriptor(trace, thread->process, call.object);
    const uint64_t identity =
        descriptor == NO_ID ? 0 : trace_descriptor(trace, descriptor)->identity;
    return (ConnectionUse){{identity ?: call.object, index},
                           trace_set_origin_ns(set, index) + call.end_ns,
                           thread->tid};
}

ConnectionUse connection_use(const TraceSet *set, const CallTree *tree, InvocationId call)
{
    const Trace *trace = tree_thread(tree, tree_thread_of(tree, call))->trace;
    return use_of(set, tree, index_of(tree, trace), tree_call_of(tree, call));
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
             connection_use_time_ns(set, tree, write, tree_call(tree, write).end_ns) <
                 share.next_own_ns))
            continue;
        const Half half = {connection_use(set, tree, read), exchange->number, false,
                           connection_use_time_ns(set, tree, read, exchange->arrival_ns)};
        if (half.use.time_ns < share.next_ns)
            g_array_append_val(halves, half);
    }
}

static void add_reply(ConnectionUse use, uint32_t number, WindowShare share, GArray *halves)
{
    if (use.time_ns >= share.own_ns && use.time_ns < share.next_own_ns)
        g_array_append_vals(halves, &(Half){.use = use, .number = number, .is_reply = true}, 1);
}

/* Adds to `framed` each connection that has a message. */
static void find_framed_replies(const TraceSet *set, const CallTree *tree, uint32_t index,
                                WindowShare share, GHashTable *framed, GArray *halves)
{
    const Trace *trace = tree_trace(tree, index);
    g_autoptr(GHashTable) called = id_table_new();
    for (uint32_t i = 0; i < trace_summary(trace)->messages; i++) {
        const TraceMessage message = trace_message(trace, i);
        const bool is_sent = trace_call_role(trace, message.last_call) == ROLE_SEND;
        const ConnectionUse use = use_of(set, tree, index, message.last_call);
        const uint64_t identity = use.connection.identity;
        g_hash_table_add(framed, GSIZE_TO_POINTER(identity));
        if (message.kind == MESSAGE_CALL && !is_sent)
            id_table_set(called, identity, message.exchange, 0);
        if (message.kind != MESSAGE_REPLY || !is_sent || message.flags & MESSAGE_CONTINUED)
            continue;
        const uint8_t counted = MESSAGE_IN_ORDER | MESSAGE_JOINED_LATE;
        if (id_table_get(called, identity, message.exchange) == NO_ID)
            add_reply(use,
                      (message.flags & counted) == counted ? NO_ID : (uint32_t)message.exchange,
                      share, halves);
        id_table_remove(called, identity, message.exchange);
    }
}

/* Where the ends take turns, only a connection's first bytes in the window can be such a reply. */
static void find_replies(const TraceSet *set, const CallTree *tree, uint32_t index,
                         WindowShare share, GArray *halves)
{
    const Trace *trace = tree_trace(tree, index);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    find_framed_replies(set, tree, index, share, seen, halves);
    g_autoptr(TraceCursor) cursor = trace_cursor_new(trace);
    TraceVisit visits[256];
    for (size_t count; (count = trace_cursor_read(cursor, visits, G_N_ELEMENTS(visits)));) {
        for (const TraceVisit *visit = visits; visit < visits + count; visit++) {
            if ((visit->role != ROLE_SEND && visit->role != ROLE_RECEIVE) ||
                trace_call(trace, visit->call).result <= 0)
                continue;
            const ConnectionUse use = use_of(set, tree, index, visit->call);
            if (g_hash_table_add(seen, GSIZE_TO_POINTER(use.connection.identity)) &&
                visit->role == ROLE_SEND)
                add_reply(use, NO_ID, share, halves);
        }
    }
}

void crossing_find_halves(const TraceSet *set, Context *context, WindowShare share, GArray *halves)
{
    find_calls(set, context, share, halves);
    for (uint32_t i = 0; i < tree_trace_count(context->tree); i++)
        find_replies(set, context->tree, i, share, halves);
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
