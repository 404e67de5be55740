#include "graphsh/requests/exchange_spans.h"

#include "common/id_table.h"
#include "graphsh/model/context_pointers.h"
#include "graphsh/model/instant_locks.h"

static uint32_t process_of(ExchangeSpans *spans, GHashTable *processes, const TreeThread *thread)
{
    const ProcessId in_trace = trace_thread(thread->trace, thread->trace_thread)->process;
    uint32_t process = id_table_get(processes, (uintptr_t)thread->trace, in_trace);
    if (process == NO_ID) {
        process = spans->requests_by_process->len;
        g_array_set_size(spans->requests_by_process, process + 1);
        id_table_set(processes, (uintptr_t)thread->trace, in_trace, process);
    }
    return process;
}

static void measure(ExchangeSpans *spans, const CallTree *tree, const Exchanges *exchanges)
{
    g_autoptr(GHashTable) processes = id_table_new();
    for (ExchangeId id = 0; id < spans->count; id++) {
        const Exchange *exchange = exchanges_get(exchanges, id);
        ExchangeSpan *span = &spans->spans[id];
        const InvocationId ends[] = {exchange->call.first, exchange->call.last,
                                     exchange->reply.first, exchange->reply.last};
        span->start_ns = UINT64_MAX;
        for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
            if (ends[i] == NO_ID)
                continue;
            const TreeCall call = tree_call(tree, ends[i]);
            const uint64_t time_ns = call_context_time_ns(&call);
            if (span->start_ns == UINT64_MAX)
                span->process =
                    process_of(spans, processes, tree_thread(tree, tree_thread_of(tree, ends[i])));
            span->start_ns = MIN(span->start_ns, time_ns);
            span->end_ns = MAX(span->end_ns, time_ns);
        }
        if (exchange->is_incoming && span->call_count)
            g_array_index(spans->requests_by_process, uint32_t, span->process)++;
    }
}

/* `last` is the span of some group that ends last so far, or NO_ID. Returns it if it overlaps this
 * one, and else NO_ID. Any other that does so overlaps `last` too, and has been marked for that. */
static ExchangeId meet(const ExchangeSpan *spans, ExchangeId *last, ExchangeId id)
{
    const ExchangeId earlier = *last;
    if (earlier == NO_ID || spans[earlier].end_ns < spans[id].end_ns)
        *last = id;
    return earlier != NO_ID && spans[earlier].end_ns >= spans[id].start_ns ? earlier : NO_ID;
}

static void find_overlaps(ExchangeSpans *spans, Context *context)
{
    const Exchanges *exchanges = context_exchanges(context);
    g_autofree ExchangeId *last_on_end = no_ids_new(channels_count(context_channels(context)));
    g_autofree ExchangeId *last_in_process = no_ids_new(spans->requests_by_process->len);
    ExchangeSpan *all = spans->spans;
    for (ExchangeId id = 0; id < spans->count; id++) {
        const Exchange *exchange = exchanges_get(exchanges, id);
        if (all[id].start_ns == UINT64_MAX)
            continue;
        ExchangeId other = meet(all, &last_on_end[exchange->end], id);
        if (other != NO_ID)
            all[id].multiplexed = all[other].multiplexed = true;
        other = exchange->is_incoming && all[id].call_count
                    ? meet(all, &last_in_process[all[id].process], id)
                    : NO_ID;
        if (other != NO_ID)
            all[id].overlaps = all[other].overlaps = true;
    }
}

/* Counts each exchange's calls, and stores them too once there is room. */
static void list_calls(ExchangeSpans *spans, const CallTree *tree, const Exchanges *exchanges)
{
    const Bitset *calls = tree_calls_but_instant_locks(tree);
    BITSET_FOR_EACH(id, calls) {
        const Role role = tree_role_of(tree, id);
        uint32_t count = 0;
        if (role == ROLE_SEND || role == ROLE_RECEIVE)
            tree_context_pointers(tree, id, &count);
        const ExchangeShare *shares = count ? exchanges_shares(exchanges, id, &count) : NULL;
        for (uint32_t i = 0; i < count; i++) {
            ExchangeSpan *span = &spans->spans[shares[i].exchange];
            if (spans->calls)
                spans->calls[span->first_call + span->call_count] =
                    (ExchangeCall){id, shares[i].is_reply};
            span->call_count++;
        }
    }
}

ExchangeSpans exchange_spans_find(Context *context)
{
    const Exchanges *exchanges = context_exchanges(context);
    ExchangeSpans spans = {.count = exchanges_count(exchanges),
                           .requests_by_process = g_array_new(false, true, sizeof(uint32_t))};
    spans.spans = g_new0(ExchangeSpan, spans.count);
    list_calls(&spans, context->tree, exchanges);
    measure(&spans, context->tree, exchanges);
    find_overlaps(&spans, context);
    uint32_t total = 0;
    for (ExchangeSpan *span = spans.spans; span < spans.spans + spans.count; span++) {
        span->first_call = total;
        total += span->call_count;
        span->call_count = 0;
    }
    spans.calls = g_new(ExchangeCall, total + 1);
    list_calls(&spans, context->tree, exchanges);
    return spans;
}

void exchange_spans_clear(ExchangeSpans *spans)
{
    g_free(spans->spans);
    g_free(spans->calls);
    g_clear_pointer(&spans->requests_by_process, g_array_unref);
}
