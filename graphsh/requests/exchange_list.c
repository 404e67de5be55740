#include "graphsh/requests/exchange_list.h"

#include "common/column.h"
#include "common/keyed_ids.h"
#include "common/parallel.h"

ExchangeList exchange_list_new(const ConnectionCalls *calls)
{
    return (ExchangeList){calls, column_array_new(Exchange, calls->count / 2), ARRAY_OF(uint32_t),
                          .shares = column_array_new(ExchangeShare, calls->count),
                          .uncalled = ARRAY_OF(UncalledReply)};
}

ExchangeId exchange_list_begin(ExchangeList *list, const ConnectionCall *call)
{
    const Exchange exchange = {
        .end = channels_end_of(list->calls->channels, call->id),
        .is_incoming = call->kind == CONNECTION_READ,
        .call = {NO_ID, NO_ID, 0},
        .reply = {NO_ID, NO_ID, 0},
        .peer = NO_ID,
        .number = NO_ID,
        .doubts = connection_call_is_unseen_read(call) ? request_doubt_bit(REQUEST_DOUBT_CUT) : 0,
        .arrival_call = NO_ID};
    const uint32_t index = (uint32_t)(call - list->calls->calls);
    g_array_append_val(list->first_calls, index);
    return g_array_append_val(list->exchanges, exchange)->len - 1;
}

void exchange_list_add_bytes(ExchangeList *list, ExchangeId id, const ConnectionCall *call,
                             uint32_t start, uint32_t bytes)
{
    Exchange *exchange = exchange_list_at(list, id);
    const bool is_reply = exchange->is_incoming != (call->kind == CONNECTION_READ);
    MessageSpan *span = is_reply ? &exchange->reply : &exchange->call;
    if (span->first == NO_ID)
        span->first = call->id;
    span->last = call->id;
    span->bytes += bytes;

    GArray *shares = list->shares;
    ExchangeShare *last =
        shares->len ? &g_array_index(shares, ExchangeShare, shares->len - 1) : NULL;
    if (last && last->call == call->id && last->exchange == id) {
        last->bytes += bytes;
    } else {
        const ExchangeShare share = {
            .exchange = id, .call = call->id, .is_reply = is_reply, .start = start, .bytes = bytes};
        g_array_append_val(shares, share);
    }
}

/* Returns each exchange's place in the order of time. */
static ExchangeId *rank_by_time(const ExchangeList *list)
{
    const uint32_t count = list->exchanges->len;
    g_autofree KeyedId *order = column_new(KeyedId, count + 1);
    for (ExchangeId id = 0; id < count; id++)
        order[id] = (KeyedId){.key = exchange_list_first_call(list, id)->time_ns, .id = id};
    keyed_ids_sort(order, count);
    ExchangeId *ranks = g_new0(ExchangeId, count + 1);
    for (ExchangeId rank = 0; rank < count; rank++)
        ranks[order[rank].id] = rank;
    return ranks;
}

static void swap_ids(uint32_t *ids, uint32_t a, uint32_t b)
{
    const uint32_t kept = ids[a];
    ids[a] = ids[b];
    ids[b] = kept;
}

/* In place, since exchanges are large. */
static void move_to_ranks(const ExchangeList *list, const ExchangeId *final_ranks)
{
    g_autofree ExchangeId *ranks = g_memdup2(final_ranks, list->exchanges->len * sizeof *ranks);
    Exchange *exchanges = (Exchange *)list->exchanges->data;
    uint32_t *first_calls = (uint32_t *)list->first_calls->data;
    for (ExchangeId id = 0; id < list->exchanges->len; id++) {
        for (ExchangeId rank; (rank = ranks[id]) != id;) {
            __builtin_prefetch(&exchanges[ranks[rank]]);
            const Exchange moved = exchanges[id];
            exchanges[id] = exchanges[rank];
            exchanges[rank] = moved;
            swap_ids(first_calls, id, rank);
            swap_ids(ranks, id, rank);
        }
    }
}

static void sort_shares(ExchangeList *list, const ExchangeId *ranks)
{
    const uint32_t invocations = tree_summary(list->calls->tree)->invocations;
    g_autoptr(GArray) found = list->shares;
    list->shares = g_array_set_size(column_array_new(ExchangeShare, found->len), found->len);
    Bitset *movers = bitset_new(invocations);
    FOR_EACH(ExchangeShare, share, found)
        bitset_add(movers, share->call);
    list->movers = ranked_set_new(movers);
    /* Each entry is first the end of its call's shares, and then counts down. */
    uint32_t *first = list->first_share = g_new0(uint32_t, (size_t)list->movers.count + 1);
    FOR_EACH(ExchangeShare, share, found)
        first[ranked_set_find(&list->movers, share->call)]++;
    for (uint32_t mover = 0; mover < list->movers.count; mover++)
        first[mover + 1] += first[mover];
    for (guint i = found->len; i-- > 0;) {
        ExchangeShare share = g_array_index(found, ExchangeShare, i);
        share.exchange = ranks[share.exchange];
        const uint32_t mover = ranked_set_find(&list->movers, share.call);
        g_array_index(list->shares, ExchangeShare, --first[mover]) = share;
    }
}

typedef struct {
    ExchangeList *list;
    const ExchangeId *ranks;
} Renumbering;

enum { PART_SHARES, PART_EXCHANGES, PARTS };

static void renumber(void *data, uint32_t part)
{
    const Renumbering *job = data;
    if (part == PART_SHARES)
        sort_shares(job->list, job->ranks);
    else
        move_to_ranks(job->list, job->ranks);
}

void exchange_list_finish(ExchangeList *list)
{
    g_autofree ExchangeId *ranks = rank_by_time(list);
    parallel_for(PARTS, PARTS, renumber, &(Renumbering){list, ranks});
}
