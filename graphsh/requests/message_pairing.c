#include "graphsh/requests/message_pairing.h"

#include "graphsh/requests/late_join.h"

/* ExchangeIds by exchange number. Most connections have one at a time, which needs no hashing. */
typedef struct {
    uint64_t number;
    ExchangeId latest; /* or NO_ID */
    GHashTable *earlier;
} NumberTable;

/* The messages that go one way on one end. */
typedef struct {
    NumberTable unanswered;        /* calls whose reply has not ended */
    NumberTable continued;         /* calls and one-way messages of which more is to come */
    const ConnectionCall *reached; /* the call in which the latest message ended, or NULL */
} OpenExchanges;

typedef struct {
    ExchangeList *list;
    OpenExchanges open[2]; /* by ConnectionCallKind: what was read, and what was written */
    LateJoin join;
    bool has_joined;
} Pairing;

static void *key_of(uint64_t number)
{
    G_STATIC_ASSERT(sizeof(gsize) == sizeof number);
    return GSIZE_TO_POINTER(number);
}

static NumberTable number_table_new(void)
{
    return (NumberTable){0, NO_ID, g_hash_table_new(NULL, NULL)};
}

static ExchangeId look_up(const NumberTable *table, uint64_t number)
{
    G_STATIC_ASSERT(NO_ID == 0U - 1);
    if (table->latest != NO_ID && table->number == number)
        return table->latest;
    return g_hash_table_size(table->earlier) == 0
               ? NO_ID
               : GPOINTER_TO_UINT(g_hash_table_lookup(table->earlier, key_of(number))) - 1;
}

/* Returns whether it was there. */
static bool take_out(NumberTable *table, uint64_t number)
{
    if (table->latest == NO_ID || table->number != number)
        return g_hash_table_size(table->earlier) > 0 &&
               g_hash_table_remove(table->earlier, key_of(number));
    table->latest = NO_ID;
    return true;
}

static void put_latest_aside(NumberTable *table)
{
    if (table->latest != NO_ID)
        g_hash_table_insert(table->earlier, key_of(table->number),
                            GUINT_TO_POINTER(table->latest + 1));
    table->latest = NO_ID;
}

static void enter(NumberTable *table, uint64_t number, ExchangeId id)
{
    take_out(table, number);
    put_latest_aside(table);
    table->number = number;
    table->latest = id;
}

static OpenExchanges *way_of(Pairing *pairing, const ConnectionMessage *message, bool opposite)
{
    return &pairing->open[(message->first->kind == CONNECTION_WRITE) != opposite];
}

/* Forgets what is open. A reply that has begun by then lacks its end. */
static void abandon_open(Pairing *pairing)
{
    for (size_t way = 0; way < G_N_ELEMENTS(pairing->open); way++) {
        put_latest_aside(&pairing->open[way].unanswered);
        put_latest_aside(&pairing->open[way].continued);
        GHashTableIter iterator;
        g_hash_table_iter_init(&iterator, pairing->open[way].unanswered.earlier);
        for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
            const ExchangeId id = GPOINTER_TO_UINT(value) - 1;
            if (exchange_list_at(pairing->list, id)->reply.first != NO_ID)
                exchange_list_doubt(pairing->list, id, REQUEST_DOUBT_CUT);
        }
        g_hash_table_remove_all(pairing->open[way].unanswered.earlier);
        g_hash_table_remove_all(pairing->open[way].continued.earlier);
    }
}

static ExchangeId take_call(Pairing *pairing, const ConnectionMessage *message)
{
    const TraceMessage *framed = &message->framed;
    OpenExchanges *open = way_of(pairing, message, false);
    const bool one_way = framed->kind == MESSAGE_ONE_WAY;
    ExchangeId id = look_up(&open->continued, framed->exchange);
    if (id == NO_ID || exchange_list_at(pairing->list, id)->one_way != one_way) {
        id = exchange_list_begin(pairing->list, message->first);
        Exchange *begun = exchange_list_at(pairing->list, id);
        begun->one_way = one_way || (framed->flags & MESSAGE_REPLY_OPTIONAL);
        begun->is_encrypted = framed->flags & MESSAGE_ENCRYPTED;
        begun->protocol = framed->protocol;
        if (!one_way && !late_join_applies(framed))
            begun->number = (uint32_t)framed->exchange;
        if (!one_way && framed->exchange != NO_EXCHANGE)
            enter(&open->unanswered, framed->exchange, id);
    }
    if (framed->flags & MESSAGE_CONTINUED)
        enter(&open->continued, framed->exchange, id);
    else
        take_out(&open->continued, framed->exchange);
    Exchange *exchange = exchange_list_at(pairing->list, id);
    if (!exchange->operation && framed->operation[0])
        exchange->operation = framed->operation;
    exchange->content = framed->content ?: exchange->content;
    return id;
}

/* The first reply after an attach may answer a call that was taken by a read under way. */
static ExchangeId begin_unseen_call(Pairing *pairing, const ConnectionMessage *reply)
{
    const ConnectionCalls *calls = pairing->list->calls;
    const EndId end = channels_end_of(calls->channels, reply->first->id);
    ConnectionCall *read = &calls->calls[calls->first_of_end[end]];
    if (reply->first->kind != CONNECTION_WRITE || !connection_call_is_unseen_read(read) ||
        read->is_framed)
        return NO_ID;
    read->is_framed = true;
    const ExchangeId id = exchange_list_begin(pairing->list, read);
    exchange_list_at(pairing->list, id)->protocol = reply->framed.protocol;
    exchange_list_add_bytes(pairing->list, id, read, 0, 0);
    enter(&way_of(pairing, reply, true)->unanswered, reply->framed.exchange, id);
    return id;
}

static void note_uncalled(Pairing *pairing, const ConnectionMessage *reply)
{
    const TraceMessage *framed = &reply->framed;
    const UncalledReply uncalled = {
        reply->last->id, late_join_applies(framed) ? NO_ID : (uint32_t)framed->exchange, true};
    if (reply->first->kind == CONNECTION_WRITE && !(framed->flags & MESSAGE_CONTINUED))
        g_array_append_val(pairing->list->uncalled, uncalled);
}

static ExchangeId take_reply(Pairing *pairing, const ConnectionMessage *message)
{
    const TraceMessage *framed = &message->framed;
    OpenExchanges *open = way_of(pairing, message, true);
    ExchangeId id = look_up(&open->unanswered, framed->exchange);
    if (id == NO_ID)
        id = begin_unseen_call(pairing, message);
    if (id == NO_ID) {
        note_uncalled(pairing, message);
        return NO_ID;
    }
    if (!(framed->flags & MESSAGE_CONTINUED))
        take_out(&open->unanswered, framed->exchange);
    exchange_list_at(pairing->list, id)->one_way = false;
    if (framed->status[0])
        exchange_list_at(pairing->list, id)->status = framed->status;
    return id;
}

/* A caller cancels its own call, or else the callee gives it up. */
static void take_cancel(Pairing *pairing, const ConnectionMessage *message)
{
    const uint64_t number = message->framed.exchange;
    for (int opposite = 0; opposite < 2; opposite++) {
        OpenExchanges *open = way_of(pairing, message, opposite);
        const bool was_continued = take_out(&open->continued, number);
        if (take_out(&open->unanswered, number) || was_continued)
            return;
    }
}

/* Visits the reads or writes that moved a message. Calls that an earlier message has passed are not
 * visited again, so that a file with overlapping messages cannot make this quadratic. */
static void spread_bytes(Pairing *pairing, const ConnectionMessage *message, ExchangeId id)
{
    OpenExchanges *open = way_of(pairing, message, false);
    uint64_t left = message->framed.bytes;
    uint32_t start = MIN(message->framed.start, message->first->bytes);
    for (ConnectionCall *call = message->first; call <= message->last; call++, start = 0) {
        if (call != message->first && open->reached && call < open->reached)
            call += MIN(open->reached, message->last) - call;
        if (call->kind != message->first->kind)
            continue;
        const uint32_t bytes = (uint32_t)MIN(left, call->bytes - start);
        left -= bytes;
        call->is_framed = true;
        if (id != NO_ID)
            exchange_list_add_bytes(pairing->list, id, call, start, bytes);
    }
    if (!open->reached || open->reached < message->last)
        open->reached = message->last;
}

static ExchangeId take_message(Pairing *pairing, const ConnectionMessage *message)
{
    if (message->framed.kind == MESSAGE_REPLY)
        return take_reply(pairing, message);
    if (message->framed.kind != MESSAGE_CONTROL)
        return take_call(pairing, message);
    if (message->framed.flags & MESSAGE_CANCELS)
        take_cancel(pairing, message);
    return NO_ID;
}

static void forget_reached(Pairing *pairing)
{
    pairing->open[CONNECTION_READ].reached = pairing->open[CONNECTION_WRITE].reached = NULL;
}

/* `cursor` is just before the message. */
static void correct_count(Pairing *pairing, MessageCursor cursor, TraceMessage *message)
{
    if (pairing->has_joined && late_join_renumber(&pairing->join, message))
        return;
    abandon_open(pairing);
    pairing->join = late_join_examine(pairing->list->calls->tree, cursor);
    pairing->has_joined = true;
    late_join_renumber(&pairing->join, message);
}

static void pair_end(Pairing *pairing, MessageCursor start)
{
    ConnectionMessage message;
    /* A late join is judged by the calls that have no message, so those are told apart first. */
    forget_reached(pairing);
    bool has_replies = false;
    for (MessageCursor cursor = start; message_cursor_next(&cursor, &message);) {
        spread_bytes(pairing, &message, NO_ID);
        has_replies |= message.framed.kind == MESSAGE_REPLY;
    }

    forget_reached(pairing);
    pairing->has_joined = false;
    for (MessageCursor cursor = start, before = start; message_cursor_next(&cursor, &message);
         before = cursor) {
        /* A framer that cannot tell takes a message for a call, as it cannot look ahead. */
        if (!has_replies && message.framed.kind == MESSAGE_CALL &&
            message.framed.flags & MESSAGE_UNSURE)
            message.framed.kind = MESSAGE_ONE_WAY;
        const bool is_counted = late_join_applies(&message.framed);
        if (is_counted)
            correct_count(pairing, before, &message.framed);
        const ExchangeId id = take_message(pairing, &message);
        if (id == NO_ID)
            continue;
        spread_bytes(pairing, &message, id);
        /* After an attach, only a later part may show that an HTTP/2 stream is a gRPC call. */
        if (message.framed.flags & MESSAGE_JOINED_LATE &&
            !(message.framed.flags & MESSAGE_IN_ORDER))
            exchange_list_at(pairing->list, id)->protocol = message.framed.protocol;
        if (message.framed.flags & MESSAGE_CUT)
            exchange_list_doubt(pairing->list, id, REQUEST_DOUBT_CUT);
        if ((message.framed.flags & MESSAGE_UNSURE) || (is_counted && !pairing->join.is_sure))
            exchange_list_doubt(pairing->list, id, REQUEST_DOUBT_PAIRING);
    }
    abandon_open(pairing);
}

void message_pairing_find_exchanges(ExchangeList *list)
{
    g_autoptr(ConnectionMessages) messages = connection_messages_index(list->calls);
    if (!messages)
        return;
    Pairing pairing = {.list = list};
    for (size_t way = 0; way < G_N_ELEMENTS(pairing.open); way++)
        pairing.open[way] = (OpenExchanges){number_table_new(), number_table_new(), NULL};
    for (EndId end = 0; end < channels_count(list->calls->channels); end++)
        pair_end(&pairing, connection_messages_of(messages, end));
    for (size_t way = 0; way < G_N_ELEMENTS(pairing.open); way++) {
        g_hash_table_unref(pairing.open[way].unanswered.earlier);
        g_hash_table_unref(pairing.open[way].continued.earlier);
    }
}
