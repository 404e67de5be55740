#include "graphsh/requests/pointer_holders.h"

#include "common/order.h"

/* A pointer is shared often if that is so for more than one holder in this many. */
enum { SELDOM = 100 };
/* A pointer is a connection's own if this many of its requests in a row hold it, and no other. */
enum { LEAST_RUN = 3 };

typedef struct {
    ExchangeId request;
    uint8_t strength; /* HoldStrength */
    bool in_call, in_reply;
    bool is_shared; /* with a request that overlaps it */
} Holding;

typedef struct {
    uint32_t first, count; /* in `holdings`, by their start */
    uint32_t calls;
    TreeThreadId thread; /* the one whose calls have it, or NO_ID if there are several */
    ExchangeId last;     /* while they are listed */
} HoldingRange;

struct PointerHolders {
    const CallTree *tree;
    const ExchangeSpan *spans;
    size_t *thread_bases;   /* where the pointers of each thread's trace begin in `ranges` */
    uint32_t *thread_calls; /* how many reads and writes of requests each thread made */
    size_t range_count;
    HoldingRange *ranges;
    Holding *holdings;
};

static void place_traces(PointerHolders *holders)
{
    const CallTree *tree = holders->tree;
    g_autoptr(GHashTable) bases = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < tree_trace_count(tree); i++) {
        const Trace *trace = tree_trace(tree, i);
        g_hash_table_insert(bases, (void *)trace, GSIZE_TO_POINTER(holders->range_count));
        holders->range_count += trace_summary(trace)->last_context_pointer + 1;
    }
    holders->thread_bases = g_new(size_t, tree_summary(tree)->threads);
    for (TreeThreadId id = 0; id < tree_summary(tree)->threads; id++)
        holders->thread_bases[id] =
            GPOINTER_TO_SIZE(g_hash_table_lookup(bases, tree_thread(tree, id)->trace));
    holders->thread_calls = g_new0(uint32_t, tree_summary(tree)->threads);
    holders->ranges = g_new0(HoldingRange, holders->range_count);
}

static HoldingRange *ranges_of(const PointerHolders *holders, InvocationId call)
{
    return holders->ranges + holders->thread_bases[tree_thread_of(holders->tree, call)];
}

static void add_holding(PointerHolders *holders, HoldingRange *range, ExchangeId request,
                        ExchangeCall call)
{
    range->count += range->count == 0 || range->last != request;
    range->last = request;
    if (!holders->holdings)
        return;
    const TreeThreadId thread = tree_thread_of(holders->tree, call.id);
    range->thread = range->calls++ == 0 || range->thread == thread ? thread : NO_ID;
    Holding *holding = &holders->holdings[range->first + range->count - 1];
    holding->request = request;
    holding->in_call |= !call.is_reply;
    holding->in_reply |= call.is_reply;
}

/* Counts each pointer's holdings, and stores them too once there is room. */
static void list_holdings(PointerHolders *holders, const Exchanges *exchanges,
                          const ExchangeSpans *spans)
{
    for (ExchangeId request = 0; request < spans->count; request++) {
        const ExchangeSpan *span = &spans->spans[request];
        for (uint32_t i = 0; i < span->call_count && exchanges_get(exchanges, request)->is_incoming;
             i++) {
            const ExchangeCall call = spans->calls[span->first_call + i];
            HoldingRange *ranges = ranges_of(holders, call.id);
            uint32_t count;
            const ContextPointerId *pointers =
                tree_context_pointers(holders->tree, call.id, &count);
            for (uint32_t j = 0; j < count; j++)
                add_holding(holders, &ranges[pointers[j]], request, call);
            if (holders->holdings)
                holders->thread_calls[tree_thread_of(holders->tree, call.id)]++;
        }
    }
}

static void mark_shared(const ExchangeSpan *spans, Holding *holdings, uint32_t count)
{
    for (uint32_t i = 1, last = 0; i < count; i++) {
        const ExchangeSpan *span = &spans[holdings[i].request];
        const uint64_t last_end_ns = spans[holdings[last].request].end_ns;
        if (span->start_ns <= last_end_ns)
            holdings[i].is_shared = holdings[last].is_shared = true;
        if (span->end_ns > last_end_ns)
            last = i;
    }
}

/* That a request has a pointer to itself means nothing unless others were seen to lack it. */
static HoldStrength strength_of_pointer(const ExchangeSpans *spans, const Holding *holdings,
                                        uint32_t count)
{
    uint64_t shared = 0, exclusive = 0;
    for (uint32_t i = 0; i < count; i++) {
        shared += holdings[i].is_shared;
        exclusive += !holdings[i].is_shared && spans->spans[holdings[i].request].overlaps;
    }
    const uint32_t process = spans->spans[holdings->request].process;
    if (shared == 0 && count <= g_array_index(spans->requests_by_process, uint32_t, process) / 2)
        return HOLD_PLAIN;
    if (exclusive <= shared)
        return HOLD_NONE;
    return shared * SELDOM > exclusive ? HOLD_WEAK : HOLD_PLAIN;
}

static bool changes_thread(const CallTree *tree, const Exchange *request)
{
    return request->reply.last != NO_ID &&
           tree_thread_of(tree, request->call.first) != tree_thread_of(tree, request->reply.last);
}

/* What most of one thread's calls hold belongs to the thread, which may have worked for others
 * before a request came to it or after it left. */
static void judge(const PointerHolders *holders, const Exchanges *exchanges,
                  const ExchangeSpans *spans, const HoldingRange *range)
{
    Holding *holdings = holders->holdings + range->first;
    mark_shared(spans->spans, holdings, range->count);
    const HoldStrength strength = strength_of_pointer(spans, holdings, range->count);
    const bool is_threads =
        range->thread != NO_ID && range->calls > holders->thread_calls[range->thread] / 2;
    for (uint32_t first = 0, end = 0; first < range->count; first = end) {
        const EndId connection = exchanges_get(exchanges, holdings[first].request)->end;
        while (end < range->count &&
               exchanges_get(exchanges, holdings[end].request)->end == connection)
            end++;
        for (Holding *holding = holdings + first; holding < holdings + end; holding++) {
            if (holding->is_shared || strength != HOLD_PLAIN)
                holding->strength = holding->is_shared ? HOLD_NONE : (uint8_t)strength;
            else if (is_threads &&
                     changes_thread(holders->tree, exchanges_get(exchanges, holding->request)))
                holding->strength = HOLD_WEAK;
            else if ((holding->in_call && holding->in_reply) || end - first >= LEAST_RUN)
                holding->strength = HOLD_LASTING;
            else
                holding->strength = HOLD_PLAIN;
        }
    }
}

PointerHolders *pointer_holders_new(Context *context, const ExchangeSpans *spans)
{
    const Exchanges *exchanges = context_exchanges(context);
    PointerHolders *holders = g_new(PointerHolders, 1);
    *holders = (PointerHolders){.tree = context->tree, .spans = spans->spans};
    place_traces(holders);
    HoldingRange *const end = holders->ranges + holders->range_count;
    list_holdings(holders, exchanges, spans);
    uint64_t total = 0;
    for (HoldingRange *range = holders->ranges; range < end; range++) {
        range->first = (uint32_t)total;
        total += range->count;
        range->count = 0;
    }
    if (total > UINT32_MAX)
        return holders;
    holders->holdings = g_new0(Holding, total + 1);
    list_holdings(holders, exchanges, spans);
    for (const HoldingRange *range = holders->ranges; range < end; range++)
        if (range->count)
            judge(holders, exchanges, spans, range);
    return holders;
}

void pointer_holders_free(PointerHolders *holders)
{
    if (!holders)
        return;
    g_free(holders->thread_bases);
    g_free(holders->thread_calls);
    g_free(holders->ranges);
    g_free(holders->holdings);
    g_free(holders);
}

bool pointer_holders_have_any(const PointerHolders *holders, InvocationId call,
                              const ContextPointerId *pointers, uint32_t count)
{
    const HoldingRange *ranges = ranges_of(holders, call);
    for (uint32_t i = 0; i < count; i++)
        if (ranges[pointers[i]].count > 0)
            return true;
    return false;
}

/* A holding that is not shared overlaps no other, so only the last to begin can be the one. */
PointerHolder pointer_holders_find(const PointerHolders *holders, InvocationId call,
                                   ContextPointerId pointer, uint64_t time_ns)
{
    const HoldingRange range = ranges_of(holders, call)[pointer];
    const Holding *holdings = holders->holdings;
    const uint32_t next = BISECT(middle, range.first, range.first + range.count,
                                 holders->spans[holdings[middle].request].start_ns <= time_ns);
    if (next == range.first || holders->spans[holdings[next - 1].request].end_ns < time_ns)
        return (PointerHolder){NO_ID, HOLD_NONE, false};
    const Holding *holding = &holdings[next - 1];
    return (PointerHolder){holding->request, holding->strength, holding->in_reply};
}
