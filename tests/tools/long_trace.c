/* long_trace FILE REQUESTS SECTION_ITEMS [unframed]: writes the trace of a made-up server, of any
 * length, and prints the start and latency of the requests that it made slow.
 *
 * Each of four workers serves a connection: it reads, takes a mutex twelve times and replies, so a
 * request is 28 events. Every 1,000 requests a short thread comes and goes. The thread `holder`
 * takes a lock at the start and keeps it, and `waiter` waits for that to the end. */
#include "trace/writer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORKERS = 4, HOLDER = WORKERS, WAITER, LOCK_PAIRS = 12, SLOW_REQUESTS = 4, DEPTH = 6 };
enum { RECV, SEND, LOCK, UNLOCK, SLEEP, BOUNDARIES };
enum { HELD_LOCK = 0x9000, ROUND_NS = 200 * 1000, REQUEST_NS = 16 * 1000, FIRST_TID = 100 };

typedef struct {
    uint64_t now_ns, exchange;
    uint64_t sleep_ns; /* that its present request has yet to return from */
    CallId read;
} Worker;

typedef struct {
    TraceWriter *writer;
    StackId stacks[BOUNDARIES];
    Worker workers[WORKERS];
    uint64_t served, total, slow;
    bool is_framed;
} Server;

static uint64_t noise(uint64_t most)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 33) % most;
}

static FunctionId add_function(TraceWriter *writer, const char *name)
{
    return trace_writer_add_function(writer, &(TraceFunction){.name = name, .file = ""});
}

static StackId call_from(TraceWriter *writer, StackId outer, const char *name)
{
    const FunctionId function = add_function(writer, name);
    return trace_writer_stack(
        writer, outer, trace_writer_add_site(writer, &(TraceSite){0, function + 1, function}));
}

static ThreadId add_thread(Server *server, uint32_t tid, const char *name, uint64_t start_ns)
{
    const ThreadId id =
        trace_writer_add_thread(server->writer, &(TraceThread){.tid = tid, .start_ns = start_ns});
    trace_writer_update_thread(server->writer, id, &(TraceThreadState){.name = name});
    return id;
}

static void define_program(Server *server)
{
    static const struct {
        const char *name, *caller;
        Role role;
    } boundaries[] = {[RECV] = {"::recv", "::read_request", ROLE_RECEIVE},
                      [SEND] = {"::send", "::write_reply", ROLE_SEND},
                      [LOCK] = {"::pthread_mutex_lock", "::enter_table", ROLE_LOCK},
                      [UNLOCK] = {"::pthread_mutex_unlock", "::leave_table", ROLE_UNLOCK},
                      [SLEEP] = {"::nanosleep", "::dawdle", ROLE_SLEEP}};
    TraceWriter *writer = server->writer;
    trace_writer_add_module(writer, &(TraceModule){"server", "/server", ""});
    trace_writer_add_process(writer, &(TraceProcess){FIRST_TID, ORIGIN_START, NO_ID, "/server", 0});
    StackId serving = STACK_WHOLE;
    for (int depth = 0; depth < DEPTH; depth++)
        serving = call_from(writer, serving, (char[]){':', ':', (char)('a' + depth), '\0'});
    for (int i = 0; i < BOUNDARIES; i++) {
        trace_writer_add_boundary(
            writer, &(TraceBoundary){.function = add_function(writer, boundaries[i].name),
                                     .role = boundaries[i].role});
        server->stacks[i] = call_from(writer, serving, boundaries[i].caller);
    }
    for (uint32_t id = 0; id < WORKERS; id++) {
        g_autofree char *client = g_strdup_printf("127.0.0.1:%u", 40000 + id);
        add_thread(server, FIRST_TID + id, "worker", 0);
        trace_writer_add_descriptor(writer, &(TraceDescriptor){.handle = 3 + id,
                                                               .kind = CHANNEL_TCP,
                                                               .identity = 70 + id,
                                                               .local = "127.0.0.1:80",
                                                               .remote = client});
    }
}

static TraceEvent event_of(const Server *server, uint64_t time_ns, int boundary, Phase phase,
                           uint64_t object, uint64_t value)
{
    return (TraceEvent){time_ns,
                        phase == PHASE_EXIT ? 0 : server->stacks[boundary],
                        (uint16_t)boundary,
                        (uint8_t)phase,
                        0,
                        object,
                        value};
}

static void add_event(Server *server, ThreadId thread, TraceEvent event)
{
    trace_writer_add_events(server->writer, thread, &event, 1);
}

static void add_message(Server *server, const Worker *worker, CallId call, MessageKind kind)
{
    if (server->is_framed)
        trace_writer_add_message(server->writer,
                                 &(TraceMessage){call, call, 0, (uint8_t)kind, MESSAGE_IN_ORDER, 32,
                                                 worker->exchange, 0, "http/1",
                                                 kind == MESSAGE_CALL ? "GET" : "",
                                                 kind == MESSAGE_CALL ? "" : "200"});
}

static void await_request(Server *server, ThreadId id)
{
    Worker *worker = &server->workers[id];
    worker->read = trace_writer_next_call(server->writer);
    add_event(server, id, event_of(server, worker->now_ns += 100, RECV, PHASE_ENTER, 3 + id, 0));
    worker->now_ns += REQUEST_NS / 2 + noise(REQUEST_NS / 2);
}

static void reply(Server *server, ThreadId id)
{
    Worker *worker = &server->workers[id];
    add_message(server, worker, trace_writer_next_call(server->writer), MESSAGE_REPLY);
    worker->exchange++;
    add_event(server, id, event_of(server, worker->now_ns, SEND, PHASE_ENTER, 3 + id, 0));
    add_event(server, id, event_of(server, worker->now_ns += 500, SEND, PHASE_EXIT, 0, 32));
    await_request(server, id);
}

/* The slow requests are evenly spread. The last takes a quarter of the recording, and each before
 * it a tenth as long. */
static uint64_t choose_sleep(Server *server, ThreadId id)
{
    if (server->slow == SLOW_REQUESTS || id != server->slow % WORKERS ||
        server->served < server->total * (server->slow + 1) / (SLOW_REQUESTS + 3))
        return 0;
    uint64_t sleep_ns = server->total / WORKERS * REQUEST_NS / 4;
    for (uint64_t i = ++server->slow; i < SLOW_REQUESTS; i++)
        sleep_ns /= 10;
    return sleep_ns + REQUEST_NS;
}

static void serve(Server *server, ThreadId id)
{
    Worker *worker = &server->workers[id];
    const uint64_t start_ns = worker->now_ns;
    TraceEvent events[1 + 2 * LOCK_PAIRS] = {event_of(server, start_ns, RECV, PHASE_EXIT, 0, 32)};
    for (uint64_t i = 0; i < 2 * LOCK_PAIRS; i++)
        events[1 + i] = event_of(server, worker->now_ns += 30 + noise(200), i % 2 ? UNLOCK : LOCK,
                                 PHASE_WHOLE, 0x1000 + 0x100 * id + 0x40 * (i / 2 % 3), 0);
    add_message(server, worker, worker->read, MESSAGE_CALL);
    trace_writer_add_events(server->writer, id, events, G_N_ELEMENTS(events));
    server->served++;
    worker->now_ns += 100;
    worker->sleep_ns = choose_sleep(server, id);
    if (!worker->sleep_ns) {
        reply(server, id);
        return;
    }
    add_event(server, id, event_of(server, worker->now_ns, SLEEP, PHASE_ENTER, 0, 0));
    worker->now_ns += worker->sleep_ns;
    printf("%" PRIu64 " %" PRIu64 "\n", start_ns, worker->now_ns + 500 - start_ns);
}

static void wake(Server *server, ThreadId id)
{
    Worker *worker = &server->workers[id];
    add_event(server, id, event_of(server, worker->now_ns, SLEEP, PHASE_EXIT, 0, 0));
    worker->sleep_ns = 0;
    reply(server, id);
}

static void run_short_thread(Server *server, uint64_t now_ns)
{
    const ThreadId id =
        add_thread(server, 1000 + (uint32_t)(server->served / 1000), "brief", now_ns);
    add_event(server, id, event_of(server, now_ns + 1, LOCK, PHASE_WHOLE, 0x8000, 0));
    add_event(server, id, event_of(server, now_ns + 2, UNLOCK, PHASE_WHOLE, 0x8000, 0));
    trace_writer_update_thread(server->writer, id,
                               &(TraceThreadState){.end_ns = now_ns + 3, .exited = true});
}

/* As a collector does, it takes each thread's events in turn. Returns when the last round ended. */
static uint64_t run_rounds(Server *server)
{
    uint64_t now_ns = 0;
    for (uint64_t threads = 0; server->served < server->total; now_ns += ROUND_NS) {
        for (; threads < server->served / 1000; threads++)
            run_short_thread(server, now_ns + 10 * threads % ROUND_NS);
        for (ThreadId id = 0; id < WORKERS; id++) {
            Worker *worker = &server->workers[id];
            while (worker->now_ns < now_ns + ROUND_NS)
                (worker->sleep_ns ? wake : serve)(server, id);
        }
    }
    return now_ns + REQUEST_NS;
}

int main(int count, char **words)
{
    if (count < 4)
        return 2;
    const TraceHost host = {"box", "boot", 1, UINT64_C(1800000000) * 1000000000,
                            GROUP_LOCK | GROUP_THREAD | GROUP_SOCKET};
    g_autoptr(TraceWriter) writer = trace_writer_open(words[1], &host, 0, NULL);
    if (!writer)
        return 1;
    Server server = {
        .writer = writer, .total = strtoull(words[2], NULL, 10), .is_framed = count < 5};
    if (strcmp(words[3], "default") != 0)
        trace_writer_set_section_size(writer, strtoull(words[3], NULL, 10));
    define_program(&server);
    add_thread(&server, FIRST_TID + HOLDER, "holder", 0);
    add_thread(&server, FIRST_TID + WAITER, "waiter", 0);
    add_event(&server, HOLDER, event_of(&server, 10, LOCK, PHASE_WHOLE, HELD_LOCK, 0));
    TraceEvent wait = event_of(&server, 20, LOCK, PHASE_ENTER, HELD_LOCK, 0);
    wait.flags = EVENT_WAITED;
    add_event(&server, WAITER, wait);
    for (ThreadId id = 0; id < WORKERS; id++)
        await_request(&server, id);
    trace_writer_finish(writer, run_rounds(&server));
    return trace_writer_failure(writer) != NULL;
}
