#include "graphsh/requests/start_up.h"

#include <string.h>

typedef struct {
    const Trace *trace;
    ProcessId id;
} TracedProcess;

static TracedProcess process_of(const CallTree *tree, InvocationId call)
{
    const TreeThread *thread = tree_thread(tree, tree_thread_of(tree, call));
    return (TracedProcess){thread->trace,
                           trace_thread(thread->trace, thread->trace_thread)->process};
}

/* The image whose fork, spawn or exec began a thread's process, or NO_ID. `first_threads` is by
 * ProcessId. */
static ProcessId launcher_of(const Trace *trace, const ThreadId *first_threads, ProcessId id)
{
    if (trace_process(trace, id)->parent != NO_ID)
        return trace_process(trace, id)->parent;
    const CallId creator =
        first_threads[id] == NO_ID ? NO_ID : trace_thread_creator(trace, first_threads[id]);
    return creator == NO_ID ? NO_ID
                            : trace_thread(trace, trace_call(trace, creator).thread)->process;
}

/* By ProcessId: the nearest image of another program among those that it came from, or NO_ID. */
static ProcessId *find_launchers(const Trace *trace)
{
    const TraceSummary *summary = trace_summary(trace);
    g_autofree ThreadId *first_threads = no_ids_new(summary->processes);
    for (ThreadId id = summary->threads; id-- > 0;)
        first_threads[trace_thread(trace, id)->process] = id;
    ProcessId *launchers = no_ids_new(summary->processes);
    for (ProcessId id = 0; id < summary->processes; id++) {
        const ProcessId from = launcher_of(trace, first_threads, id);
        if (from >= id)
            continue;
        const bool is_same_program =
            strcmp(trace_process(trace, from)->program, trace_process(trace, id)->program) == 0;
        launchers[id] = is_same_program ? launchers[from] : from;
    }
    return launchers;
}

/* Whether a request's client is a program that its server launched, as mpirun does its ranks.
 * `launchers` keeps the result of find_launchers() for each trace. */
static bool comes_from_launched_program(Context *context, const Request *request,
                                        GHashTable *launchers)
{
    const InvocationId send = causes_find(context_causes(context), request->first_read).cause;
    if (send == NO_ID)
        return false;
    const TracedProcess server = process_of(context->tree, request->first_read);
    const TracedProcess client = process_of(context->tree, send);
    if (server.trace != client.trace)
        return false;
    if (!g_hash_table_contains(launchers, client.trace))
        g_hash_table_insert(launchers, (void *)client.trace, find_launchers(client.trace));
    const ProcessId launcher =
        ((const ProcessId *)g_hash_table_lookup(launchers, client.trace))[client.id];
    return launcher != NO_ID && strcmp(trace_process(server.trace, launcher)->program,
                                       trace_process(server.trace, server.id)->program) == 0;
}

/* A connection's first requests. A handshake takes at most two round trips, as TLS 1.2's does. */
typedef struct {
    const Request *first[3];
    ShapeId shapes[3];
    uint32_t count;
} ConnectionStart;

/* How many functions two replies were written through alike, from the innermost outwards. */
static uint32_t count_shared_writers(const CallTree *tree, const Request *a, const Request *b)
{
    uint32_t count = 0;
    for (InvocationId left = a->last_write, right = b->last_write;
         left != NO_ID && right != NO_ID &&
         tree_function_of(tree, left) == tree_function_of(tree, right);
         left = tree_parent_of(tree, left), right = tree_parent_of(tree, right))
        count++;
    return count;
}

/* How many of them look like a handshake: the first if something else follows, and the second too
 * if it was answered more like the first than like the third. */
static uint32_t count_handshakes(const CallTree *tree, const ConnectionStart *start)
{
    if (start->count == 3 && start->shapes[1] != start->shapes[2] &&
        count_shared_writers(tree, start->first[1], start->first[0]) >
            count_shared_writers(tree, start->first[1], start->first[2]))
        return 2;
    return start->count > 1 && start->shapes[0] != start->shapes[1];
}

/* Of the requests of one shape. */
typedef struct {
    uint32_t count, from_launched, handshakes;
    bool recurs; /* later on a connection than a handshake can be */
} ShapeEvidence;

Bitset *start_up_find_shapes(Context *context, const ShapeId *shape_of, uint32_t shapes)
{
    const Requests *requests = context_requests(context);
    const Channels *channels = context_channels(context);
    g_autoptr(GHashTable) launchers = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autofree ShapeEvidence *evidence = g_new0(ShapeEvidence, shapes + 1);
    g_autofree ConnectionStart *starts = g_new0(ConnectionStart, channels_count(channels) + 1);
    for (RequestId id = 0; id < requests_count(requests); id++) {
        const Request *request = requests_get(requests, id);
        if (request->protocol || request->root != NO_ID)
            continue;
        ConnectionStart *start = &starts[request->connection];
        ShapeEvidence *own = &evidence[shape_of[id]];
        own->count++;
        own->from_launched += comes_from_launched_program(context, request, launchers);
        own->recurs |=
            start->count >= 2 || channels_end(channels, request->connection)->opened_by == NO_ID;
        if (start->count < G_N_ELEMENTS(start->first)) {
            start->first[start->count] = request;
            start->shapes[start->count++] = shape_of[id];
        }
    }
    for (EndId end = 0; end < channels_count(channels); end++)
        for (uint32_t i = count_handshakes(context->tree, &starts[end]); i-- > 0;)
            evidence[starts[end].shapes[i]].handshakes++;

    /* Some connections end after their handshake, so a majority decides. */
    Bitset *start_up = bitset_new(shapes);
    for (ShapeId id = 0; id < shapes; id++) {
        const ShapeEvidence *own = &evidence[id];
        if (own->count > 0 && (own->from_launched == own->count ||
                               (!own->recurs && own->handshakes > own->count / 2)))
            bitset_add(start_up, id);
    }
    return start_up;
}
