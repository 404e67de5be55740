/* Requests as OpenTelemetry spans, in OTLP's JSON encoding. A request is a span, and so is each
 * call as its client saw it. Only one batch of spans is in memory at a time. */
#include "common/fail.h"
#include "common/release.h"
#include "graphsh/export/export.h"
#include "graphsh/export/otlp_conventions.h"
#include "graphsh/format/label.h"
#include "graphsh/model/progress.h"
#include "graphsh/profile/processes.h"
#include "graphsh/requests/requests.h"

#include <inttypes.h>

/* The Collector's file receiver takes lines of up to 1 MiB. */
enum { BATCH_BYTES = 1 << 18 };
enum { TRACE_ID_DIGITS = 32, SPAN_ID_DIGITS = 16, STATUS_ERROR = 2 };

typedef enum { KIND_INTERNAL = 1, KIND_SERVER, KIND_CLIENT, KIND_PRODUCER, KIND_CONSUMER } SpanKind;
typedef enum { ID_OF_TRACE, ID_OF_REQUEST, ID_OF_CALL } IdKind;

typedef struct {
    Context *context;
    FILE *stream;
    bool has_lines;       /* each batch is a document on a line of its own */
    const Bitset *chosen; /* requests */
    const Bitset *served; /* exchanges: the clients' ends of those */
    const TreeThreadId *leaders;
    char *seed;        /* tells these inputs from any others */
    uint64_t epoch_ns; /* the wall clock's time at 0 on the clock of tree_call() */
    GHashTable *batch; /* by a process's leader, a GString of spans */
    size_t batch_bytes;
    bool has_written;
} OtlpWriter;

typedef struct {
    const char *name;
    SpanKind kind;
    InvocationId call; /* its first, which gives the thread */
    uint64_t start_ns, end_ns;
    RequestDoubts doubts;
    json_t *trace_id, *id, *parent_id, *attributes; /* taken over; the parent may be NULL */
} Span;

/* The same inputs give the same ids, so a request that is exported twice is one trace. */
static json_t *make_id(const OtlpWriter *writer, IdKind kind, uint32_t number)
{
    g_autofree char *text = g_strdup_printf("%s %d %u", writer->seed, kind, number);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_MD5, text, -1);
    return json_stringn(digest, kind == ID_OF_TRACE ? TRACE_ID_DIGITS : SPAN_ID_DIGITS);
}

/* 64-bit numbers are strings in this encoding. */
static json_t *any_value(json_t *value)
{
    if (json_is_integer(value))
        return json_pack("{s:o}", "intValue", json_sprintf("%lld", json_integer_value(value)));
    if (!json_is_array(value))
        return json_pack("{s:O}", json_is_boolean(value) ? "boolValue" : "stringValue", value);
    json_t *values = json_array();
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_append_new(values, json_pack("{s:O}", "stringValue", json_array_get(value, i)));
    return json_pack("{s:{s:o}}", "arrayValue", "values", values);
}

static json_t *key_values(json_t *attributes)
{
    json_t *list = json_array(), *value;
    const char *key;
    json_object_foreach(attributes, key, value)
        json_array_append_new(list, json_pack("{s:s, s:o}", "key", key, "value", any_value(value)));
    return list;
}

static void write_resource(const OtlpWriter *writer, const TreeThread *thread, const GString *spans)
{
    const char *service = label_process(writer->context->tree, thread);
    json_auto_t *attributes =
        json_pack("{s:s, s:s, s:I}", "service.name", service, "process.executable.path",
                  thread->program, "process.pid", (json_int_t)thread->pid);
    json_object_set_new(attributes, "host.name", json_string(trace_host(thread->trace)->name));
    json_auto_t *list = key_values(attributes);
    g_autofree char *text = json_dumps(list, JSON_COMPACT);
    (void)fprintf(writer->stream,
                  "{\"resource\":{\"attributes\":%s},\"scopeSpans\":[{\"scope\":{\"name\":"
                  "\"heddle\",\"version\":\"" HEDDLE_VERSION "\"},\"spans\":[%s]}]}",
                  text, spans->str);
}

static void write_batch(OtlpWriter *writer)
{
    static const char *const BEGIN = "{\"resourceSpans\":[";
    if (writer->has_written && writer->has_lines)
        (void)fputs("]}\n", writer->stream);
    const char *separator = writer->has_written && !writer->has_lines ? ",\n" : BEGIN;
    GHashTableIter processes;
    g_hash_table_iter_init(&processes, writer->batch);
    for (void *leader, *spans; g_hash_table_iter_next(&processes, &leader, &spans);) {
        (void)fputs(separator, writer->stream);
        separator = ",";
        write_resource(writer, tree_thread(writer->context->tree, GPOINTER_TO_UINT(leader)), spans);
        g_hash_table_iter_remove(&processes);
    }
    writer->has_written = true;
    writer->batch_bytes = 0;
}

static void describe_doubts(RequestDoubts doubts, json_t *attributes)
{
    json_auto_t *texts = json_array();
    for (RequestDoubt doubt = 0; doubt < REQUEST_DOUBT_COUNT; doubt++)
        if (doubts & request_doubt_bit(doubt))
            json_array_append_new(texts, json_string(request_doubt_text(doubt)));
    if (doubts)
        json_object_set(attributes, "heddle.doubts", texts);
}

static void add_span(OtlpWriter *writer, const Span *span)
{
    if (writer->batch_bytes >= BATCH_BYTES)
        write_batch(writer);
    const TreeThreadId thread = tree_thread_of(writer->context->tree, span->call);
    json_auto_t *attributes = span->attributes;
    json_object_set_new(attributes, "thread.id",
                        json_integer(tree_thread(writer->context->tree, thread)->tid));
    describe_doubts(span->doubts, attributes);
    json_auto_t *json =
        json_pack("{s:o, s:o, s:o*, s:s, s:i, s:o, s:o, s:o}", "traceId", span->trace_id, "spanId",
                  span->id, "parentSpanId", span->parent_id, "name", span->name, "kind", span->kind,
                  "startTimeUnixNano", json_sprintf("%" PRIu64, writer->epoch_ns + span->start_ns),
                  "endTimeUnixNano", json_sprintf("%" PRIu64, writer->epoch_ns + span->end_ns),
                  "attributes", key_values(attributes));
    if (json_object_get(attributes, "error.type"))
        json_object_set_new(json, "status", json_pack("{s:i}", "code", STATUS_ERROR));
    void *leader = GUINT_TO_POINTER(writer->leaders[thread]);
    GString *spans = g_hash_table_lookup(writer->batch, leader);
    if (!spans)
        g_hash_table_insert(writer->batch, leader, spans = g_string_new(NULL));
    g_autofree char *text = json_dumps(json, JSON_COMPACT);
    g_string_append(g_string_append(spans, spans->len ? "," : ""), text);
    writer->batch_bytes += strlen(text);
}

static json_t *describe_exchange(Context *context, const Exchange *exchange)
{
    json_t *attributes =
        json_pack("{s:I, s:I}", "heddle.call.bytes", (json_int_t)exchange->call.bytes,
                  "heddle.reply.bytes", (json_int_t)exchange->reply.bytes);
    otlp_describe_protocol(exchange, attributes);
    otlp_describe_connection(exchange, channels_end(context_channels(context), exchange->end),
                             attributes);
    return attributes;
}

/* The outermost of the chosen requests that led to this one. */
static RequestId find_root(const OtlpWriter *writer, RequestId id)
{
    const Requests *requests = context_requests(writer->context);
    for (RequestId parent;
         (parent = requests_get(requests, id)->parent) < id && bitset_has(writer->chosen, parent);)
        id = parent;
    return id;
}

/* `parent` may be NO_ID. */
static void add_call(OtlpWriter *writer, ExchangeId id, RequestId parent, RequestId root)
{
    const CallTree *tree = writer->context->tree;
    const Exchange *exchange = exchanges_get(context_exchanges(writer->context), id);
    const bool has_reply = exchange->reply.last != NO_ID;
    const uint64_t start_ns = tree_call(tree, exchange->call.first).start_ns;
    const TreeCall last = tree_call(tree, has_reply ? exchange->reply.last : exchange->call.last);
    json_t *attributes = describe_exchange(writer->context, exchange);
    if (!has_reply && !exchange->one_way)
        json_object_set_new(attributes, "heddle.unanswered", json_true());
    add_span(writer, &(Span){exchange->operation ?: exchange->protocol ?: "request",
                             exchange->one_way ? KIND_PRODUCER : KIND_CLIENT, exchange->call.first,
                             start_ns, MAX(start_ns, last.end_ns), exchange->doubts,
                             make_id(writer, ID_OF_TRACE, root), make_id(writer, ID_OF_CALL, id),
                             parent == NO_ID ? NULL : make_id(writer, ID_OF_REQUEST, parent),
                             attributes});
}

static void add_request(OtlpWriter *writer, RequestId id)
{
    Context *context = writer->context;
    const Request *request = requests_get(context_requests(context), id);
    const RequestId root = find_root(writer, id), parent = root == id ? NO_ID : request->parent;
    const Exchange *exchange = request->root == NO_ID
                                   ? exchanges_get(context_exchanges(context), request->exchange)
                                   : NULL;
    Span span = {request->operation ?: request->protocol ?: "request",
                 !exchange          ? KIND_INTERNAL
                 : request->one_way ? KIND_CONSUMER
                                    : KIND_SERVER,
                 request->first_read,
                 request->start_ns,
                 request->end_ns,
                 request->doubts,
                 make_id(writer, ID_OF_TRACE, root),
                 make_id(writer, ID_OF_REQUEST, id),
                 .attributes = exchange ? describe_exchange(context, exchange)
                                        : json_pack("{s:s*}", "code.function.name",
                                                    request->operation)};
    if (exchange && exchange->peer != NO_ID) {
        add_call(writer, exchange->peer, parent, root);
        span.parent_id = make_id(writer, ID_OF_CALL, exchange->peer);
    } else if (parent != NO_ID) {
        span.parent_id = make_id(writer, ID_OF_REQUEST, parent);
    }
    json_object_set_new(span.attributes, "heddle.request", json_integer(id));
    if (request_has_margin(request))
        json_object_set_new(span.attributes, "heddle.margin_ns",
                            json_integer((json_int_t)request_margin_ns(request)));
    if (request->bounds != DURATION_EXACT)
        json_object_set_new(span.attributes, "heddle.bound",
                            json_string(duration_bounds_name(request->bounds)));
    add_span(writer, &span);
    g_autoptr(GArray) calls = ARRAY_OF(ExchangeId);
    requests_append_backend_calls(context_requests(context), id, calls);
    FOR_EACH(ExchangeId, call, calls)
        if (!bitset_has(writer->served, *call))
            add_call(writer, *call, id, root);
}

/* One host's wall clock serves for all, as graphsh has aligned the hosts by their messages. */
static void set_origin(OtlpWriter *writer)
{
    const CallTree *tree = writer->context->tree;
    GString *seed = g_string_new(NULL);
    for (uint32_t i = 0; i < tree_trace_count(tree); i++) {
        const TraceHost *host = trace_host(tree_trace(tree, i));
        g_string_append_printf(seed, "%s %" PRIu64 " ", host->boot_id, host->realtime_ns);
    }
    const Requests *requests = context_requests(writer->context);
    const Request *first = requests_get(requests, 0);
    g_string_append_printf(seed, "%u %u %" PRIu64, requests_count(requests), first->root,
                           first->start_ns);
    writer->seed = g_compute_checksum_for_string(G_CHECKSUM_MD5, seed->str, -1);
    g_string_free(seed, true);
    const TreeThread *thread = tree_thread(tree, tree_thread_of(tree, first->first_read));
    writer->epoch_ns = trace_host(thread->trace)->realtime_ns - thread->origin_ns;
}

static void free_spans(void *spans)
{
    g_string_free(spans, true);
}

static bool write_spans(const Export *export, bool has_lines, GError **error)
{
    if (export->requests->len == 0)
        return fail(error, "the graph has no request, and spans are made of requests");
    const Requests *requests = context_requests(export->context);
    const Exchanges *exchanges = context_exchanges(export->context);
    g_autoptr(Bitset) chosen = bitset_new(requests_count(requests));
    g_autoptr(Bitset) served = bitset_new(exchanges_count(exchanges));
    FOR_EACH(RequestId, id, export->requests) {
        const Request *request = requests_get(requests, *id);
        bitset_add(chosen, *id);
        if (request->root == NO_ID && exchanges_get(exchanges, request->exchange)->peer != NO_ID)
            bitset_add(served, exchanges_get(exchanges, request->exchange)->peer);
    }
    g_autofree TreeThreadId *leaders = processes_find_leaders(export->context->tree);
    g_autoptr(GHashTable) batch = g_hash_table_new_full(NULL, NULL, NULL, free_spans);
    OtlpWriter writer = {export->context, export->stream, has_lines,     chosen,
                         served,          leaders,        .batch = batch};
    set_origin(&writer);
    progress_begin("writing spans", export->requests->len);
    for (guint i = 0; i < export->requests->len && !ferror(export->stream); i++) {
        add_request(&writer, g_array_index(export->requests, RequestId, i));
        progress_advance(i);
    }
    write_batch(&writer);
    (void)fputs("]}\n", export->stream);
    g_free(writer.seed);
    return true;
}

bool otlp_write(const Export *export, GError **error)
{
    return write_spans(export, false, error);
}

bool otlp_write_lines(const Export *export, GError **error)
{
    return write_spans(export, true, error);
}
