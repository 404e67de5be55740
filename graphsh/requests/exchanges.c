#include "graphsh/requests/exchanges.h"

#include "common/id_table.h"
#include "common/order.h"
#include "graphsh/model/bitset.h"
#include "graphsh/requests/arrival.h"
#include "graphsh/requests/default_framer.h"
#include "graphsh/requests/message_pairing.h"

struct Exchanges {
    GArray *all, *shares;  /* Exchange, ExchangeShare */
    GArray *uncalled;      /* UncalledReply */
    RankedSet movers;      /* the calls that have shares */
    uint32_t *first_share; /* by rank among those, and one more */
};

static const ExchangeId NUMBER_REUSED = NO_ID - 1;

/* One byte of a write. */
typedef struct {
    const Delivery *delivery; /* NULL if no traced write is known */
    uint64_t offset;          /* among the write's bytes */
} WrittenByte;

static WrittenByte find_written_byte(const Channels *channels, const ExchangeShare *read)
{
    uint32_t count = 0;
    const Delivery *deliveries = channels_deliveries(channels, read->call, &count);
    if (count == 0)
        return (WrittenByte){0};
    const uint64_t offset = deliveries->offset + read->start;
    const uint32_t index =
        BISECT(i, 0, count, deliveries[i].offset + deliveries[i].bytes <= offset);
    if (index == count)
        return (WrittenByte){0};
    const Delivery *first = channels_deliveries(channels, deliveries[index].write, &count);
    return (WrittenByte){&deliveries[index], offset - first->offset};
}

/* The outgoing exchange whose call has that byte, or NO_ID. */
static ExchangeId find_sender(const Exchanges *exchanges, WrittenByte byte)
{
    uint32_t count = 0;
    const ExchangeShare *shares = exchanges_shares(exchanges, byte.delivery->write, &count);
    const uint32_t after = BISECT(i, 0, count, shares[i].start <= byte.offset);
    if (after == 0 || shares[after - 1].is_reply ||
        byte.offset >= (uint64_t)shares[after - 1].start + shares[after - 1].bytes)
        return NO_ID;
    return shares[after - 1].exchange;
}

/* Bytes cannot be counted across encryption, nor in a window that lacks a connection's first. */
static bool is_found_by_number(const CallTree *tree, const Exchange *exchange)
{
    const Trace *trace = tree_thread(tree, tree_thread_of(tree, exchange->call.first))->trace;
    return exchange->is_encrypted || trace_summary(trace)->start_ns > 0;
}

/* Such outgoing exchanges by end and number, but for numbers that an end used again. */
static GHashTable *index_numbered_calls(const ExchangeList *list)
{
    GHashTable *calls = id_table_new();
    for (ExchangeId id = 0; id < list->exchanges->len; id++) {
        const Exchange *call = exchange_list_at(list, id);
        if (call->is_incoming || call->number == NO_ID ||
            !is_found_by_number(list->calls->tree, call))
            continue;
        const bool is_first = id_table_get(calls, call->end, call->number) == NO_ID;
        id_table_set(calls, call->end, call->number, is_first ? id : NUMBER_REUSED);
    }
    return calls;
}

static ExchangeId find_sender_by_number(const ExchangeList *list, GHashTable *numbered_calls,
                                        const Exchange *incoming)
{
    if (!is_found_by_number(list->calls->tree, incoming))
        return NO_ID;
    const EndId peer = channels_end(list->calls->channels, incoming->end)->peer;
    const ExchangeId sender = id_table_get(numbered_calls, peer, incoming->number);
    return sender == NUMBER_REUSED ? NO_ID : sender;
}

/* Whether the call moved several encrypted messages, which their places cannot tell apart. */
static bool has_estimated_places(const Exchanges *exchanges, InvocationId call)
{
    uint32_t count = 0;
    const ExchangeShare *shares = exchanges_shares(exchanges, call, &count);
    return count > 1 && exchanges_get(exchanges, shares->exchange)->is_encrypted;
}

static void pair_with_sender(ExchangeList *list, ExchangeId incoming, ExchangeId sender)
{
    if (sender == NO_ID)
        return;
    /* Of several that one outgoing exchange seems to hold, the first that was answered is its peer.
     */
    Exchange *outgoing = exchange_list_at(list, sender);
    if (outgoing->peer != NO_ID) {
        Exchange *earlier = exchange_list_at(list, outgoing->peer);
        if (earlier->one_way || earlier->reply.first != NO_ID)
            return;
        earlier->peer = NO_ID;
    }
    outgoing->peer = incoming;
    exchange_list_at(list, incoming)->peer = sender;
}

/* `share` begins an incoming exchange. Returns the write that sent it, or NO_ID. */
static InvocationId trace_to_sender(const Exchanges *exchanges, ExchangeList *list,
                                    GHashTable *numbered_calls, const ExchangeShare *share)
{
    const WrittenByte byte = find_written_byte(list->calls->channels, share);
    if (!byte.delivery)
        return NO_ID;
    InvocationId send = byte.delivery->write;
    ExchangeId sender =
        find_sender_by_number(list, numbered_calls, exchange_list_at(list, share->exchange));
    const bool is_sure = !byte.delivery->inferred ||
                         (sender != NO_ID && !exchange_list_at(list, sender)->is_encrypted);
    if (sender != NO_ID) {
        send = exchange_list_at(list, sender)->call.first;
    } else {
        sender = find_sender(exchanges, byte);
        if (has_estimated_places(exchanges, share->call) || has_estimated_places(exchanges, send))
            exchange_list_doubt(list, share->exchange, REQUEST_DOUBT_PARENT);
    }
    pair_with_sender(list, share->exchange, sender);
    return is_sure ? send : NO_ID;
}

/* Finds each incoming exchange's arrival and peer. */
static void trace_to_senders(const Exchanges *exchanges, ExchangeList *list)
{
    g_autoptr(ArrivalFinder) arrivals = arrival_finder_new(list);
    g_autoptr(Bitset) traced = bitset_new(list->exchanges->len);
    g_autoptr(GHashTable) numbered_calls = index_numbered_calls(list);
    g_autofree InvocationId *sends = no_ids_new(list->exchanges->len);
    FOR_EACH(ExchangeShare, share, list->shares) {
        const Exchange *exchange = exchange_list_at(list, share->exchange);
        if (!exchange->is_incoming || exchange->call.first != share->call ||
            bitset_has(traced, share->exchange))
            continue;
        bitset_add(traced, share->exchange);
        sends[share->exchange] = trace_to_sender(exchanges, list, numbered_calls, share);
    }
    for (ExchangeId id = 0; id < list->exchanges->len; id++)
        if (bitset_has(traced, id))
            arrival_find(arrivals, id, sends[id]);
}

/* A call that a read under way at an attach took has no bytes to trace, but its reply has. */
static void pair_by_reply(const Exchanges *exchanges, ExchangeList *list, ExchangeId id)
{
    Exchange *incoming = exchange_list_at(list, id);
    if (!incoming->is_incoming || incoming->call.bytes > 0 || incoming->reply.first == NO_ID)
        return;
    uint32_t count = 0;
    const Delivery *delivery =
        channels_deliveries(list->calls->channels, incoming->reply.first, &count);
    const ExchangeShare *read = count ? exchanges_shares(exchanges, delivery->read, &count) : NULL;
    if (count != 1 || !read->is_reply || exchange_list_at(list, read->exchange)->peer != NO_ID)
        return;
    exchange_list_at(list, read->exchange)->peer = id;
    incoming->peer = read->exchange;
}

static bool passed_unrecorded(const Channels *channels, InvocationId id)
{
    uint32_t count = 0;
    const Delivery *delivery = id == NO_ID ? NULL : channels_deliveries(channels, id, &count);
    return count > 0 &&
           (delivery->doubt == DOUBT_UNTRACED_WRITER || delivery->doubt == DOUBT_UNTRACED_READER);
}

static void doubt_incomplete(ExchangeList *list, ExchangeId id)
{
    const ConnectionCalls *calls = list->calls;
    const Exchange *exchange = exchange_list_at(list, id);
    if (passed_unrecorded(calls->channels, exchange->call.first) ||
        passed_unrecorded(calls->channels, exchange->reply.first))
        exchange_list_doubt(list, id, REQUEST_DOUBT_UNRECORDED_BYTES);
    const InvocationId last =
        exchange->reply.last == NO_ID ? exchange->call.last : exchange->reply.last;
    if (connection_calls_have_gaps(calls) &&
        connection_calls_lost_events(calls, last, exchange_list_first_call(list, id)->time_ns,
                                     tree_end_ns(calls->tree, last)))
        exchange_list_doubt(list, id, REQUEST_DOUBT_LOST_EVENTS);
}

/* On a connection where the kernel counted bytes that no recorded call sent, a call without a reply
 * is taken to have had one of those. Each count goes to the last call before it. */
static void account_for_unrecorded_sends(ExchangeList *list)
{
    const ConnectionCalls *calls = list->calls;
    const uint32_t ends = channels_count(calls->channels);
    g_autoptr(Bitset) affected = bitset_new(ends);
    for (uint32_t i = 0; i < calls->count; i++)
        if (calls->calls[i].unrecorded_bytes > 0)
            bitset_add(affected, channels_end_of(calls->channels, calls->calls[i].id));
    if (bitset_next(affected, 0) == NO_ID)
        return;
    g_autofree uint32_t *uncounted = g_memdup2(calls->first_of_end, (ends + 1) * sizeof(uint32_t));
    for (ExchangeId id = list->exchanges->len; id-- > 0;) {
        Exchange *exchange = exchange_list_at(list, id);
        if (!exchange->is_incoming || exchange->one_way || !bitset_has(affected, exchange->end))
            continue;
        const ConnectionCall *first = exchange_list_first_call(list, id);
        uint32_t *after = &uncounted[exchange->end + 1];
        for (; &calls->calls[*after - 1] > first; --*after)
            exchange->reply.bytes += calls->calls[*after - 1].unrecorded_bytes;
        const bool has_reply = exchange->reply.first != NO_ID;
        exchange_list_doubt(
            list, id, has_reply ? REQUEST_DOUBT_UNRECORDED_BYTES : REQUEST_DOUBT_UNRECORDED_REPLY);
        if (!has_reply)
            exchange->reply.first = exchange->reply.last = exchange->call.last;
    }
}

/* A call that had arrived before the reply to the one before it began did not wait its turn. */
static void doubt_calls_out_of_turn(ExchangeList *list)
{
    g_autofree ExchangeId *last_answered = no_ids_new(channels_count(list->calls->channels));
    for (ExchangeId id = 0; id < list->exchanges->len; id++) {
        const Exchange *exchange = exchange_list_at(list, id);
        if (exchange->protocol || !exchange->is_incoming || exchange->reply.first == NO_ID)
            continue;
        const ExchangeId before = last_answered[exchange->end];
        last_answered[exchange->end] = id;
        if (before != NO_ID &&
            exchange->arrival_ns <
                tree_start_ns(list->calls->tree, exchange_list_at(list, before)->reply.first)) {
            exchange_list_doubt(list, before, REQUEST_DOUBT_UNKNOWN_PROTOCOL);
            exchange_list_doubt(list, id, REQUEST_DOUBT_UNKNOWN_PROTOCOL);
        }
    }
}

static void *exchanges_new(Context *context)
{
    g_auto(ConnectionCalls) calls = connection_calls_list(context->tree, context_channels(context));
    ExchangeList list = exchange_list_new(&calls);
    message_pairing_find_exchanges(&list);
    default_framer_find_exchanges(&list);
    exchange_list_finish(&list);
    Exchanges *exchanges = g_new(Exchanges, 1);
    *exchanges =
        (Exchanges){list.exchanges, list.shares, list.uncalled, list.movers, list.first_share};

    trace_to_senders(exchanges, &list);
    for (ExchangeId id = 0; id < list.exchanges->len; id++) {
        pair_by_reply(exchanges, &list, id);
        doubt_incomplete(&list, id);
    }
    doubt_calls_out_of_turn(&list);
    account_for_unrecorded_sends(&list);
    g_array_unref(list.first_calls);
    return exchanges;
}

static void exchanges_free(Exchanges *exchanges)
{
    g_array_unref(exchanges->all);
    g_array_unref(exchanges->shares);
    g_array_unref(exchanges->uncalled);
    ranked_set_clear(&exchanges->movers);
    g_free(exchanges->first_share);
    g_free(exchanges);
}

DEFINE_ANALYSIS(Exchanges, exchanges, "pairing calls with replies")

uint32_t exchanges_count(const Exchanges *exchanges)
{
    return exchanges->all->len;
}

const Exchange *exchanges_get(const Exchanges *exchanges, ExchangeId id)
{
    return &g_array_index(exchanges->all, Exchange, id);
}

const ExchangeShare *exchanges_shares(const Exchanges *exchanges, InvocationId id, uint32_t *count)
{
    const uint32_t mover = ranked_set_find(&exchanges->movers, id);
    *count = 0;
    if (mover == NO_ID)
        return NULL;
    *count = exchanges->first_share[mover + 1] - exchanges->first_share[mover];
    return &g_array_index(exchanges->shares, ExchangeShare, exchanges->first_share[mover]);
}

const GArray *exchanges_uncalled_replies(const Exchanges *exchanges)
{
    return exchanges->uncalled;
}
