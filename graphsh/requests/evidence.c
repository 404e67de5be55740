#include "graphsh/requests/evidence.h"

#include "common/column.h"
#include "common/id_table.h"
#include "common/keyed_ids.h"
#include "common/order.h"
#include "common/parallel.h"
#include "graphsh/completeness/gaps.h"
#include "graphsh/requests/exchange_requests.h"
#include "graphsh/requests/function_requests.h"

static void number_processes(Evidence *evidence)
{
    const uint32_t threads = tree_summary(evidence->tree)->threads;
    g_autoptr(GHashTable) numbers = id_table_new();
    evidence->process_of = g_new(ProcessNumber, threads);
    for (TreeThreadId id = 0; id < threads; id++) {
        const TreeThread *thread = tree_thread(evidence->tree, id);
        if (id_table_get(numbers, (uintptr_t)thread->trace, thread->pid) == NO_ID)
            id_table_set(numbers, (uintptr_t)thread->trace, thread->pid, evidence->processes++);
        evidence->process_of[id] = id_table_get(numbers, (uintptr_t)thread->trace, thread->pid);
    }
}

/* Of ExchangeId: those that are requests, by arrival. */
static GArray *list_incoming(const Exchanges *exchanges)
{
    g_autofree KeyedId *order = column_new(KeyedId, exchanges_count(exchanges) + 1);
    uint32_t count = 0;
    for (ExchangeId id = 0; id < exchanges_count(exchanges); id++)
        if (exchange_is_request(exchanges_get(exchanges, id)))
            order[count++] = (KeyedId){.key = exchanges_get(exchanges, id)->arrival_ns, .id = id};
    keyed_ids_sort(order, count);
    GArray *incoming = g_array_set_size(ARRAY_OF(ExchangeId), count);
    for (uint32_t i = 0; i < count; i++)
        g_array_index(incoming, ExchangeId, i) = order[i].id;
    return incoming;
}

/* Where functions are requests, another process's exchange is one only if it may have been sent for
 * one of them: its sender had a request open. `functions` and exchanges are in order of time. */
static void keep_backend_calls(const Evidence *evidence, const GArray *functions, GArray *incoming)
{
    g_autoptr(Bitset) has_functions = bitset_new(evidence->processes);
    g_autofree uint64_t *open_until_ns = g_new0(uint64_t, evidence->processes + 1);
    FOR_EACH(Request, request, functions)
        bitset_add(has_functions, evidence_process_of(evidence, request->root));
    guint kept = 0, next = 0;
    FOR_EACH(ExchangeId, id, incoming) {
        const Request request = exchange_request(evidence->tree, evidence->exchanges, *id);
        const ProcessNumber server = evidence_process_of(evidence, request.first_read);
        const ExchangeId peer = exchanges_get(evidence->exchanges, *id)->peer;
        const InvocationId send =
            peer == NO_ID ? NO_ID : exchanges_get(evidence->exchanges, peer)->call.first;
        if (send == NO_ID || bitset_has(has_functions, server))
            continue;
        const uint64_t sent_at_ns = tree_start_ns(evidence->tree, send);
        for (; next < functions->len &&
               g_array_index(functions, Request, next).start_ns <= sent_at_ns;
             next++) {
            const Request *function = &g_array_index(functions, Request, next);
            uint64_t *until_ns = &open_until_ns[evidence_process_of(evidence, function->root)];
            *until_ns = MAX(*until_ns, function->end_ns);
        }
        if (open_until_ns[evidence_process_of(evidence, send)] < sent_at_ns)
            continue;
        open_until_ns[server] = MAX(open_until_ns[server], request.end_ns);
        g_array_index(incoming, ExchangeId, kept++) = *id;
    }
    g_array_set_size(incoming, kept);
}

typedef struct {
    const Evidence *evidence;
    const ExchangeId *incoming;
    Request *requests;
} RequestMaker;

static void make_requests(void *data, ParallelPart part)
{
    const RequestMaker *maker = data;
    for (uint32_t i = part.first; i < part.end; i++)
        maker->requests[i] =
            exchange_request(maker->evidence->tree, maker->evidence->exchanges, maker->incoming[i]);
}

/* Merges the two kinds by time, in place. Returns the ids that those of `functions` got. */
static RequestId *number_requests(Evidence *evidence, const GArray *incoming,
                                  const GArray *functions)
{
    RequestId *ids = no_ids_new(functions->len);
    evidence->request_count = incoming->len + functions->len;
    evidence->requests = column_new(Request, evidence->request_count + 1);
    evidence->request_of = no_ids_new(exchanges_count(evidence->exchanges));
    Request *received = evidence->requests + functions->len;
    parallel_divide(incoming->len, LEAST_REQUESTS_IN_PART, make_requests,
                    &(RequestMaker){evidence, (const ExchangeId *)incoming->data, received});
    for (RequestId id = 0, j = 0; id < evidence->request_count; id++) {
        Request *request = &evidence->requests[id];
        const guint i = id - j;
        if (j == functions->len) {
            evidence->request_of[g_array_index(incoming, ExchangeId, i)] = id;
        } else if (i < incoming->len &&
                   received[i].start_ns < g_array_index(functions, Request, j).start_ns) {
            *request = received[i];
            evidence->request_of[request->exchange] = id;
        } else {
            *request = g_array_index(functions, Request, j);
            request->parent = request->parent == NO_ID ? NO_ID : ids[request->parent];
            ids[j++] = id;
        }
    }
    return ids;
}

static void list_requests(Evidence *evidence, Context *context)
{
    g_autoptr(GArray) incoming = list_incoming(evidence->exchanges);
    const FunctionRequests found = context->request_roots
                                       ? function_requests_find(context)
                                       : (FunctionRequests){ARRAY_OF(Request), NULL};
    g_autoptr(GArray) functions = found.requests;
    evidence->around = found.around;
    if (context->request_roots)
        keep_backend_calls(evidence, functions, incoming);
    g_autofree RequestId *ids = number_requests(evidence, incoming, functions);
    if (!evidence->around)
        return;
    const ThreadCalls *calls = context_thread_calls(context);
    for (CallIndex at = 0; at < calls->first[calls->threads]; at++)
        if (evidence->around[at] != NO_ID)
            evidence->around[at] = ids[evidence->around[at]];
}

static void join_delivery(Evidence *evidence, ExchangeId delivery, RequestId id, bool is_sure)
{
    const MessageSpan *sent = &exchanges_get(evidence->exchanges, delivery)->call;
    const InvocationId last = sent->last;
    Request *request = &evidence->requests[id];
    evidence->request_of[delivery] = id;
    if (!is_sure)
        request->doubts |= request_doubt_bit(REQUEST_DOUBT_DELIVERY);
    if (request->one_way && last != NO_ID && last > request->last_write) {
        request->last_id = request->last_write = last;
        request_extend(request, evidence->tree, sent);
    }
}

/* A subscriber gets equal publications in their order. It may have missed the first ones, so they
 * are paired from the last backward. */
static void join_deliveries(Evidence *evidence)
{
    const uint32_t count = exchanges_count(evidence->exchanges);
    /* By exchange: the latest publication before it that has its content. */
    g_autofree ExchangeId *earlier = no_ids_new(count);
    g_autoptr(GHashTable) latest = id_table_new(); /* by process and content */
    for (ExchangeId id = 0; id < count; id++) {
        const Exchange *exchange = exchanges_get(evidence->exchanges, id);
        if (exchange->content == 0 || exchange->call.first == NO_ID)
            continue;
        const ProcessNumber process = evidence_process_of(evidence, exchange->call.first);
        earlier[id] = id_table_get(latest, process, exchange->content);
        if (evidence->request_of[id] != NO_ID)
            id_table_set(latest, process, exchange->content, id);
    }
    if (g_hash_table_size(latest) == 0)
        return;
    g_autoptr(GHashTable) paired = id_table_new(); /* by end and content */
    for (ExchangeId id = count; id-- > 0;) {
        const Exchange *delivery = exchanges_get(evidence->exchanges, id);
        if (earlier[id] == NO_ID || delivery->is_incoming || !delivery->one_way)
            continue;
        const bool is_repeated = earlier[earlier[id]] != NO_ID;
        const ExchangeId next =
            is_repeated ? id_table_get(paired, delivery->end, delivery->content) : NO_ID;
        const ExchangeId match =
            next == NO_ID || earlier[next] == NO_ID ? earlier[id] : MIN(earlier[id], earlier[next]);
        if (is_repeated)
            id_table_set(paired, delivery->end, delivery->content, match);
        join_delivery(evidence, id, evidence->request_of[match], match == earlier[id]);
    }
}

static void doubt_lost_events(Evidence *evidence)
{
    g_autoptr(GHashTable) by_trace =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)gaps_free);
    for (RequestId id = 0; id < evidence->request_count; id++) {
        Request *request = &evidence->requests[id];
        const TreeThread *thread =
            tree_thread(evidence->tree, tree_thread_of(evidence->tree, request->first_read));
        if (trace_summary(thread->trace)->gaps == 0)
            continue;
        if (!g_hash_table_contains(by_trace, thread->trace))
            g_hash_table_insert(by_trace, (void *)thread->trace,
                                gaps_new(thread->trace, thread->origin_ns));
        if (gaps_next(g_hash_table_lookup(by_trace, thread->trace), request->read_ns) <=
            request->end_ns)
            request->doubts |= request_doubt_bit(REQUEST_DOUBT_LOST_EVENTS);
    }
}

static bool ends_later(const Evidence *evidence, RequestId id, RequestId other)
{
    return other == NO_ID || evidence->requests[id].end_ns > evidence->requests[other].end_ns;
}

static void sort_by_first_read(const Evidence *evidence, GArray *order)
{
    RequestId *ids = (RequestId *)order->data;
    g_autofree KeyedId *reads = column_new(KeyedId, order->len + 1);
    for (guint i = 0; i < order->len; i++)
        reads[i] = (KeyedId){.key = evidence->requests[ids[i]].read_ns, .id = ids[i]};
    keyed_ids_sort(reads, order->len);
    for (guint i = 0; i < order->len; i++)
        ids[i] = reads[i].id;
}

/* Of RequestId. Exchanges are in that order already. */
static GArray *list_by_first_read(const Evidence *evidence)
{
    GArray *order = ARRAY_OF(RequestId);
    for (ExchangeId exchange = 0; exchange < exchanges_count(evidence->exchanges); exchange++) {
        const RequestId id = evidence->request_of[exchange];
        if (id != NO_ID && evidence->requests[id].exchange == exchange)
            g_array_append_val(order, id);
    }
    if (!evidence->around)
        return order;
    for (RequestId id = 0; id < evidence->request_count; id++)
        if (evidence->requests[id].root != NO_ID)
            g_array_append_val(order, id);
    sort_by_first_read(evidence, order);
    return order;
}

static void index_spans(Evidence *evidence)
{
    uint32_t *first = evidence->first_span = g_new0(uint32_t, evidence->processes + 1);
    for (RequestId id = 0; id < evidence->request_count; id++)
        first[evidence_process_of(evidence, evidence->requests[id].first_read) + 1]++;
    for (ProcessNumber process = 0; process < evidence->processes; process++)
        first[process + 1] += first[process];
    g_autofree uint32_t *next = g_memdup2(first, evidence->processes * sizeof *first);
    evidence->spans = g_new(RequestSpan, evidence->request_count);
    g_autoptr(GArray) order = list_by_first_read(evidence);
    for (guint i = 0; i < order->len; i++) {
        const RequestId id = g_array_index(order, RequestId, i);
        const Request *request = &evidence->requests[id];
        const ProcessNumber process = evidence_process_of(evidence, request->first_read);
        RequestSpan *span = &evidence->spans[next[process]];
        *span =
            next[process]++ == first[process] ? (RequestSpan){.latest = {NO_ID, NO_ID}} : span[-1];
        span->start_ns = request->read_ns;
        span->request = id;
        if (ends_later(evidence, id, span->latest[0])) {
            span->latest[1] = span->latest[0];
            span->latest[0] = id;
        } else if (ends_later(evidence, id, span->latest[1])) {
            span->latest[1] = id;
        }
    }
}

static bool has_window(const CallTree *tree)
{
    for (uint32_t i = 0; i < tree_trace_count(tree); i++)
        if (trace_summary(tree_trace(tree, i))->is_window)
            return true;
    return false;
}

static UncutTime *find_uncut_times(const Evidence *evidence)
{
    const CallTree *tree = evidence->tree;
    UncutTime *times = g_new0(UncutTime, evidence->processes);
    for (TreeThreadId id = 0; id < tree_summary(tree)->threads; id++) {
        const TreeThread *thread = tree_thread(tree, id);
        const uint64_t start_ns = thread->trace ? trace_summary(thread->trace)->start_ns : 0;
        times[evidence->process_of[id]] =
            (UncutTime){start_ns ? thread->origin_ns + start_ns : 0, UINT64_MAX};
    }
    for (ExchangeId id = 0; id < exchanges_count(evidence->exchanges); id++) {
        const Exchange *exchange = exchanges_get(evidence->exchanges, id);
        if (!exchange->is_incoming || exchange->call.first == NO_ID ||
            exchange_is_request(exchange))
            continue;
        UncutTime *time = &times[evidence_process_of(evidence, exchange->call.first)];
        time->to_ns = MIN(time->to_ns, tree_end_ns(tree, exchange->call.first));
    }
    FOR_EACH(const UncalledReply, reply, exchanges_uncalled_replies(evidence->exchanges)) {
        UncutTime *time = &times[evidence_process_of(evidence, reply->write)];
        if (reply->is_likely && time->from_ns > 0)
            time->from_ns = MAX(time->from_ns, tree_start_ns(tree, reply->write));
    }
    return times;
}

Evidence evidence_gather(Context *context)
{
    Evidence evidence = {.tree = context->tree,
                         .channels = context_channels(context),
                         .exchanges = context_exchanges(context)};
    number_processes(&evidence);
    list_requests(&evidence, context);
    if (evidence.request_count == 0)
        return evidence;
    evidence.causes = context_causes(context);
    evidence.objects = context_objects(context);
    evidence.ties = context_ties(context);
    evidence.calls = context_thread_calls(context);
    join_deliveries(&evidence);
    doubt_lost_events(&evidence);
    index_spans(&evidence);
    evidence.uncut = has_window(evidence.tree) ? find_uncut_times(&evidence) : NULL;
    return evidence;
}

void evidence_clear(Evidence *evidence)
{
    g_free(evidence->requests);
    g_free(evidence->request_of);
    g_free(evidence->around);
    g_free(evidence->process_of);
    g_free(evidence->spans);
    g_free(evidence->first_span);
    g_free(evidence->uncut);
}

OpenRequests evidence_open_requests(const Evidence *evidence, ProcessNumber process,
                                    uint64_t from_ns, uint64_t to_ns)
{
    const uint32_t first = evidence->first_span[process];
    OpenRequests open = {.request = NO_ID,
                         .end = BISECT(at, first, evidence->first_span[process + 1],
                                       evidence->spans[at].start_ns <= from_ns)};
    if (open.end == first)
        return open;
    const RequestId *latest = evidence->spans[open.end - 1].latest;
    while (open.count < 2 && latest[open.count] != NO_ID &&
           evidence->requests[latest[open.count]].end_ns >= to_ns)
        open.count++;
    if (open.count > 0)
        open.request = latest[0];
    return open;
}

static int compare_exchange_ids(const void *left, const void *right)
{
    const ExchangeId a = *(const ExchangeId *)left, b = *(const ExchangeId *)right;
    return COMPARE(a, b);
}

void evidence_list_moved(const Evidence *evidence, InvocationId id, GArray *moved)
{
    uint32_t count, kept = 0;
    const ExchangeShare *shares = exchanges_shares(evidence->exchanges, id, &count);
    if (moved->len != count)
        g_array_set_size(moved, count);
    ExchangeId *ids = (ExchangeId *)moved->data;
    for (uint32_t i = 0; i < count; i++)
        ids[i] = shares[i].exchange;
    if (count < 2)
        return;
    g_array_sort(moved, compare_exchange_ids);
    for (uint32_t i = 0; i < count; i++)
        if (kept == 0 || ids[kept - 1] != ids[i])
            ids[kept++] = ids[i];
    g_array_set_size(moved, kept);
}
