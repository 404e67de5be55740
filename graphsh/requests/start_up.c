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

/* How the requests of one shape lie on their connections. */
typedef struct {
    uint32_t count, from_launched;
    uint32_t opening;  /* on a connection that was seen to open, before any other shape */
    uint32_t followed; /* by a request of another shape */
} ShapeEvidence;

/* A handshake is the first thing on a new connection, and leads to something else within the two
 * round trips that TLS may take. */
static bool is_handshake(const ShapeEvidence *evidence)
{
    return evidence->opening == evidence->count && evidence->count <= 2 * evidence->followed;
}

Bitset *start_up_find_shapes(Context *context, const ShapeId *shape_of, uint32_t shapes)
{
    const Requests *requests = context_requests(context);
    const Channels *channels = context_channels(context);
    g_autoptr(GHashTable) launchers = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autofree ShapeEvidence *evidence = g_new0(ShapeEvidence, shapes + 1);
    g_autofree ShapeId *last_shapes = no_ids_new(channels_count(channels));
    g_autoptr(Bitset) past_opening = bitset_new(channels_count(channels));
    for (RequestId id = 0; id < requests_count(requests); id++) {
        const Request *request = requests_get(requests, id);
        if (request->protocol)
            continue;
        const ShapeId shape = shape_of[id], last = last_shapes[request->connection];
        last_shapes[request->connection] = shape;
        if (last != NO_ID && last != shape) {
            evidence[last].followed++;
            bitset_add(past_opening, request->connection);
        }
        evidence[shape].count++;
        evidence[shape].from_launched += comes_from_launched_program(context, request, launchers);
        evidence[shape].opening += !bitset_has(past_opening, request->connection) &&
                                   channels_end(channels, request->connection)->opened_by != NO_ID;
    }
    Bitset *start_up = bitset_new(shapes);
    for (ShapeId id = 0; id < shapes; id++)
        if (evidence[id].count > 0 &&
            (evidence[id].from_launched == evidence[id].count || is_handshake(&evidence[id])))
            bitset_add(start_up, id);
    return start_up;
}
