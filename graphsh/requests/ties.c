#include "graphsh/requests/ties.h"

#include "common/order.h"
#include "graphsh/requests/pointer_holders.h"

/* A tie is sure with a lasting pointer, or two plain ones, and three times the next candidate's
 * weight. Weak pointers only put candidates in order. */
static const uint32_t WEIGHTS[] = {[HOLD_PLAIN] = 1, [HOLD_LASTING] = 3};
enum { SURE_WEIGHT = 2, SURE_LEAD = 3 };

enum { MAX_VOTES = 32 };
/* Of an exchange's calls, so many are heard from its beginning, and as many from its end. */
enum { CALLS_HEARD = 4 };

struct Ties {
    const CallTree *tree;
    const Exchanges *exchanges;
    ExchangeSpans spans;
    PointerHolders *holders; /* NULL if there are no pointers, or nothing to tie */
    Tie *of_exchange;        /* likewise */
};

typedef struct {
    ExchangeId request;
    uint32_t weight, pointers;
} Vote;

typedef struct {
    Vote votes[MAX_VOTES];
    uint32_t count;
    bool overflowed;
} Tally;

static void tally_add(Tally *tally, Vote vote)
{
    Vote *own = tally->votes;
    while (own < tally->votes + tally->count && own->request != vote.request)
        own++;
    if (own == tally->votes + MAX_VOTES) {
        tally->overflowed = true;
        return;
    }
    tally->count += own == tally->votes + tally->count;
    *own = (Vote){vote.request, own->weight + vote.weight, own->pointers + vote.pointers};
}

/* Only a request that had begun by `begun_ns` gets votes. A pointer that is in `heard` has voted
 * already, and one that votes is added to it.
 *
 * What only a request's reads held is often freed once they are parsed, and the next read of
 * anything gets the same addresses. So it says nothing about a backend's reply. */
static void hear_call(const Ties *ties, InvocationId id, uint64_t begun_ns, GHashTable *heard,
                      Tally *tally)
{
    uint32_t count;
    const ContextPointerId *pointers = tree_context_pointers(ties->tree, id, &count);
    if (!pointer_holders_have_any(ties->holders, id, pointers, count))
        return;
    const TreeCall call = tree_call(ties->tree, id);
    for (uint32_t i = 0; i < count; i++) {
        const PointerHolder holder =
            pointer_holders_find(ties->holders, id, pointers[i], call_context_time_ns(&call));
        if (holder.strength != HOLD_NONE && (holder.in_reply || call.role != ROLE_RECEIVE) &&
            ties->spans.spans[holder.request].start_ns <= begun_ns &&
            (!heard || g_hash_table_add(heard, GUINT_TO_POINTER(pointers[i]))))
            tally_add(tally, (Vote){holder.request, WEIGHTS[holder.strength], 1});
    }
}

static int compare_votes(const void *left, const void *right)
{
    const Vote *a = left, *b = right;
    return COMPARE(b->weight, a->weight) ?: COMPARE(b->pointers, a->pointers)
                                            ?: COMPARE(a->request, b->request);
}

/* On a multiplexed connection, whichever request's thread comes by may write another's bytes. So
 * what such a read or write holds is never taken for sure. */
static Tie decide(const Ties *ties, Tally *tally)
{
    Vote *votes = tally->votes;
    qsort(votes, tally->count, sizeof *votes, compare_votes);
    Tie tie = {.count = (uint8_t)MIN(tally->count, MAX_TIE_CANDIDATES)};
    for (uint32_t i = 0; i < tie.count; i++)
        tie.candidates[i] = votes[i].request;
    tie.is_sure = votes[0].weight >= MAX(SURE_WEIGHT, SURE_LEAD * votes[1].weight) &&
                  !tally->overflowed && !ties->spans.spans[votes[0].request].multiplexed;
    return tie;
}

Tie ties_of_call(const Ties *ties, InvocationId id)
{
    if (!ties->holders)
        return (Tie){0};
    uint32_t count;
    const ExchangeShare *shares = exchanges_shares(ties->exchanges, id, &count);
    if (count && exchanges_get(ties->exchanges, shares->exchange)->is_incoming)
        return (Tie){0};
    Tally tally = {0};
    hear_call(ties, id, UINT64_MAX, NULL, &tally);
    return decide(ties, &tally);
}

/* `heard` is empty before and after. */
static Tie find_tie_of_exchange(const Ties *ties, ExchangeId outgoing, GHashTable *heard)
{
    const ExchangeSpan *span = &ties->spans.spans[outgoing];
    Tally tally = {0};
    for (uint32_t i = 0; i < span->call_count; i++) {
        if (i == CALLS_HEARD && span->call_count > 2 * CALLS_HEARD)
            i = span->call_count - CALLS_HEARD;
        const ExchangeCall call = ties->spans.calls[span->first_call + i];
        if (!call.is_reply || !span->multiplexed)
            hear_call(ties, call.id, span->start_ns, heard, &tally);
    }
    if (tally.count == 0)
        return (Tie){0};
    g_hash_table_remove_all(heard);
    Tie tie = decide(ties, &tally);
    tie.is_sure &= !span->multiplexed;
    return tie;
}

static void tie_exchanges(Ties *ties)
{
    g_autoptr(GHashTable) heard = g_hash_table_new(NULL, NULL);
    ties->of_exchange = g_new0(Tie, ties->spans.count);
    for (ExchangeId id = 0; id < ties->spans.count; id++) {
        if (exchanges_get(ties->exchanges, id)->is_incoming)
            continue;
        const Tie tie = find_tie_of_exchange(ties, id, heard);
        if (tie.count > 0)
            ties->of_exchange[id] = tie;
    }
}

Tie ties_of_exchange(const Ties *ties, ExchangeId outgoing)
{
    return ties->of_exchange ? ties->of_exchange[outgoing] : (Tie){0};
}

static bool has_watched_function(const Trace *trace)
{
    for (BoundaryId id = 0; id < trace_summary(trace)->boundaries; id++)
        if (trace_boundary(trace, id)->role == ROLE_FUNCTION)
            return true;
    return false;
}

/* The process image whose addresses the thread of a call has: its own, or the one it was forked
 * from. */
static const TraceProcess *first_image_of(const CallTree *tree, InvocationId call)
{
    const TreeThread *thread = tree_thread(tree, tree_thread_of(tree, call));
    const TraceProcess *image =
        trace_process(thread->trace, trace_thread(thread->trace, thread->trace_thread)->process);
    while (image->origin == ORIGIN_FORK && image->parent != NO_ID)
        image = trace_process(thread->trace, image->parent);
    return image;
}

/* Ties are asked for only of watched functions, and of calls that a server makes to another. */
static bool has_anything_to_tie(Context *context)
{
    const CallTree *tree = context->tree;
    for (uint32_t i = 0; i < tree_trace_count(tree); i++)
        if (has_watched_function(tree_trace(tree, i)))
            return true;
    const Exchanges *exchanges = context_exchanges(context);
    g_autoptr(GHashTable) servers = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) clients = g_hash_table_new(NULL, NULL);
    g_autoptr(Bitset) serving = bitset_new(tree_summary(tree)->threads);
    g_autoptr(Bitset) calling = bitset_new(tree_summary(tree)->threads);
    for (ExchangeId id = 0; id < exchanges_count(exchanges); id++) {
        const Exchange *exchange = exchanges_get(exchanges, id);
        const InvocationId first = exchange->call.first;
        Bitset *seen = exchange->is_incoming ? serving : calling;
        if (first == NO_ID || bitset_has(seen, tree_thread_of(tree, first)))
            continue;
        bitset_add(seen, tree_thread_of(tree, first));
        const TraceProcess *image = first_image_of(tree, first);
        g_hash_table_add(exchange->is_incoming ? servers : clients, (void *)image);
        if (g_hash_table_contains(servers, image) && g_hash_table_contains(clients, image))
            return true;
    }
    return false;
}

static void *ties_new(Context *context)
{
    Ties *ties = g_new0(Ties, 1);
    bool has_pointers = false;
    for (uint32_t i = 0; i < tree_trace_count(context->tree); i++)
        has_pointers |= trace_summary(tree_trace(context->tree, i))->last_context_pointer > 0;
    if (!has_pointers || !has_anything_to_tie(context))
        return ties;
    *ties =
        (Ties){context->tree, context_exchanges(context), .spans = exchange_spans_find(context)};
    ties->holders = pointer_holders_new(context, &ties->spans);
    tie_exchanges(ties);
    return ties;
}

static void ties_free(Ties *ties)
{
    pointer_holders_free(ties->holders);
    exchange_spans_clear(&ties->spans);
    g_free(ties->of_exchange);
    g_free(ties);
}

DEFINE_ANALYSIS(Ties, ties, "following context pointers")
