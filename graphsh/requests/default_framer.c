#include "graphsh/requests/default_framer.h"

#include "graphsh/causes/waits.h"
#include "graphsh/model/bitset.h"
#include "graphsh/traffic/addresses.h"
#include "graphsh/traffic/matching.h"

/* One end, as its calls are gone through. */
typedef struct {
    ExchangeList *list;
    const CallTree *tree;
    const Bitset *server_ends;
    bool is_server, is_datagram;
    ExchangeId current;         /* or NO_ID */
    const ConnectionCall *last; /* the latest that moved bytes */
    bool is_reply_over;         /* what the server writes now, nobody asked for */
    bool was_full;              /* a write has failed with EAGAIN since `last` */
    bool was_closed;            /* the end of the stream has been met since `last` */
    bool has_unanswered_call;   /* a turn was ended without a reply */
    bool lost_events;           /* since `last` */
    /* Some turn seemed to hold several calls, or several replies. Both together show overlap. */
    bool has_extra_call, has_extra_reply;
} TurnState;

typedef enum { SIDE_UNKNOWN, SIDE_SERVER, SIDE_CLIENT } Side;

static Side side_of(const Channels *channels, const End *end)
{
    if (end->opening == OPENED_BY_ACCEPT || end->opening == OPENED_BY_CONNECT)
        return end->opening == OPENED_BY_ACCEPT ? SIDE_SERVER : SIDE_CLIENT;
    const Opening other =
        end->peer == NO_ID ? OPENED_UNSEEN : channels_end(channels, end->peer)->opening;
    if (other == OPENED_BY_ACCEPT || other == OPENED_BY_CONNECT)
        return other == OPENED_BY_CONNECT ? SIDE_SERVER : SIDE_CLIENT;
    if (end->kind == CHANNEL_TCP &&
        address_has_high_port(end->local) != address_has_high_port(end->remote))
        return address_has_high_port(end->remote) ? SIDE_SERVER : SIDE_CLIENT;
    return SIDE_UNKNOWN;
}

/* Who reads first is the last resort: a recording may begin between a request and its reply. */
static bool is_server(const Channels *channels, const End *end, const ConnectionCall *first)
{
    const Side side = side_of(channels, end);
    return side == SIDE_UNKNOWN ? first->kind == CONNECTION_READ : side == SIDE_SERVER;
}

static const ConnectionCall *first_transfer(const ConnectionCalls *calls, EndId end)
{
    for (uint32_t i = calls->first_of_end[end]; i < calls->first_of_end[end + 1]; i++)
        if (connection_call_moves_bytes(&calls->calls[i]))
            return &calls->calls[i];
    return NULL;
}

/* If both ends of a connection seem to serve, the one that moved bytes first does. */
static Bitset *find_server_ends(const ConnectionCalls *calls)
{
    const Channels *channels = calls->channels;
    Bitset *servers = bitset_new(channels_count(channels));
    for (EndId id = 0; id < channels_count(channels); id++) {
        const End *end = channels_end(channels, id);
        const ConnectionCall *first = first_transfer(calls, id);
        if (!first || !is_server(channels, end, first))
            continue;
        const ConnectionCall *rival = end->peer == NO_ID ? NULL : first_transfer(calls, end->peer);
        if (!rival || rival->time_ns >= first->time_ns ||
            !is_server(channels, channels_end(channels, end->peer), rival))
            bitset_add(servers, id);
    }
    return servers;
}

/* Whether its thread waited since the last bytes passed, and for more than a look. */
static bool follows_pause(const TurnState *state, const ConnectionCall *call)
{
    const uint64_t since_ns = tree_end_ns(state->tree, state->last->id);
    return connection_call_blocked(state->tree, call, since_ns) ||
           (call->time_ns >= since_ns + SHORTEST_WAIT_NS &&
            connection_call_follows_wait(state->tree, call, since_ns));
}

/* Whether a read goes on with a traced write that an earlier read began. */
static bool continues_write(const TurnState *state, const ConnectionCall *call)
{
    const Channels *channels = state->list->calls->channels;
    uint32_t count = 0;
    const Delivery *delivery = channels_deliveries(channels, call->id, &count);
    return count > 0 && !delivery->inferred && delivery->read == call->id &&
           channels_deliveries(channels, delivery->write, &count)->read != call->id;
}

/* A program that has come back to the stack at which it began a message may be beginning another.
 */
static bool may_begin_message(const TurnState *state, const ConnectionCall *call)
{
    const InvocationId first = exchange_list_at(state->list, state->current)->call.first;
    return tree_call(state->tree, first).frame == tree_call(state->tree, call->id).frame &&
           !state->was_full && !continues_write(state, call);
}

static void add_to_call(TurnState *state, const ConnectionCall *call)
{
    const bool is_same_turn =
        state->current != NO_ID && state->last->kind == call->kind && !call->unrecorded_bytes;
    const bool is_extra = is_same_turn && (state->is_datagram || may_begin_message(state, call));
    state->has_extra_call |= is_extra;
    if (!is_same_turn ||
        (is_extra && follows_pause(state, call) && !continues_write(state, call))) {
        state->current = exchange_list_begin(state->list, call);
        state->is_reply_over = false;
        state->has_unanswered_call |= is_same_turn;
        if (is_same_turn)
            exchange_list_doubt(state->list, state->current, REQUEST_DOUBT_EXTENT);
    }
    exchange_list_add_bytes(state->list, state->current, call, 0, call->bytes);
}

/* Whether its thread has heard from another server since the last bytes passed, as a proxy has. */
static bool relays_answer(const TurnState *state, const ConnectionCall *write)
{
    return write->last_read != NO_ID &&
           tree_end_ns(state->tree, write->last_read) > state->last->time_ns &&
           !bitset_has(state->server_ends,
                       channels_end_of(state->list->calls->channels, write->last_read));
}

/* A reply is over when its thread goes to wait, or leaves the connection to another, unless it was
 * held up by a full socket or by the server that it relays. What it says on finding that the client
 * has left is a farewell, and no sign of another call. */
static bool ends_reply(TurnState *state, const ConnectionCall *write)
{
    if (state->last->kind != CONNECTION_WRITE || state->was_full || relays_answer(state, write))
        return false;
    const CallTree *tree = state->tree;
    const bool changes_thread =
        tree_thread_of(tree, state->last->id) != tree_thread_of(tree, write->id);
    const bool waited = connection_call_follows_wait(tree, write, state->last->time_ns);
    if (waited && state->was_closed)
        return true;
    const bool by_timer = waited && wait_timed_out(tree, write->last_wait);
    state->has_extra_reply |= (changes_thread || waited || state->is_datagram) && !by_timer;
    /* A second write from the same stack may be the reply to a call that seemed to need none. */
    state->has_extra_reply |=
        state->has_unanswered_call &&
        tree_call(tree, state->last->id).frame == tree_call(tree, write->id).frame;
    return changes_thread || follows_pause(state, write);
}

static void add_to_reply(TurnState *state, const ConnectionCall *call)
{
    /* What a server says before it has been asked anything is a greeting. */
    if (state->current == NO_ID)
        return;
    if (state->is_server && ends_reply(state, call)) {
        state->is_reply_over = true;
        exchange_list_doubt(state->list, state->current, REQUEST_DOUBT_EXTENT);
    }
    if (!state->is_reply_over)
        exchange_list_add_bytes(state->list, state->current, call, 0, call->bytes);
}

static void add_call(TurnState *state, const ConnectionCall *call)
{
    if (call->follows_gap) {
        state->lost_events = true;
        exchange_list_doubt(state->list, state->current, REQUEST_DOUBT_LOST_EVENTS);
    }
    state->was_full |= call->kind == CONNECTION_FOUND_FULL;
    state->was_closed |= call->kind == CONNECTION_CLOSE;
    if (!connection_call_moves_bytes(call))
        return;
    if (call->is_framed)
        state->current = NO_ID;
    else if (state->is_server == (call->kind == CONNECTION_READ))
        add_to_call(state, call);
    else
        add_to_reply(state, call);
    if (state->lost_events)
        exchange_list_doubt(state->list, state->current, REQUEST_DOUBT_LOST_EVENTS);
    state->last = call;
    state->was_full = state->was_closed = state->lost_events = false;
}

/* Where the ends take turns, only a connection's first bytes can answer an unrecorded call. */
static void note_if_uncalled(const TurnState *state, EndId end)
{
    const ConnectionCalls *calls = state->list->calls;
    const ConnectionCall *first = first_transfer(calls, end);
    if (!first || first->kind != CONNECTION_WRITE ||
        channels_end(calls->channels, end)->opened_by != NO_ID)
        return;
    const UncalledReply reply = {first->id, NO_ID, state->is_server};
    g_array_append_val(state->list->uncalled, reply);
}

/* Whether it came to that last resort in a window, which may begin at any moment. */
static bool has_guessed_side(const ConnectionCalls *calls, EndId id)
{
    const End *end = channels_end(calls->channels, id);
    const ConnectionCall *first = first_transfer(calls, id);
    if (!first || end->opened_by != NO_ID || side_of(calls->channels, end) != SIDE_UNKNOWN)
        return false;
    const Trace *trace = tree_thread(calls->tree, tree_thread_of(calls->tree, first->id))->trace;
    return trace_summary(trace)->start_ns > 0;
}

/* Returns whether its calls were seen to overlap. */
static bool frame_end(ExchangeList *list, const Bitset *server_ends, EndId end)
{
    const ConnectionCalls *calls = list->calls;
    TurnState state = {.list = list,
                       .tree = calls->tree,
                       .server_ends = server_ends,
                       .is_server = bitset_has(server_ends, end),
                       .is_datagram = is_datagram(channels_end(calls->channels, end)->kind),
                       .current = NO_ID};
    const ExchangeId first = list->exchanges->len;
    ExchangeId first_after_messages = first;
    bool has_messages = false;
    for (uint32_t i = calls->first_of_end[end]; i < calls->first_of_end[end + 1]; i++) {
        add_call(&state, &calls->calls[i]);
        if (calls->calls[i].is_framed)
            first_after_messages = list->exchanges->len;
        has_messages |= calls->calls[i].is_framed;
    }
    if (!has_messages)
        note_if_uncalled(&state, end);
    const bool is_guessed = has_guessed_side(calls, end);
    /* Calls that overlap can look like turns for long, so one sign of it holds for them all. */
    for (ExchangeId id = first; id < list->exchanges->len; id++) {
        if (is_guessed)
            exchange_list_doubt(list, id, REQUEST_DOUBT_WINDOW_SIDE);
        if (id < first_after_messages)
            exchange_list_doubt(list, id, REQUEST_DOUBT_UNFRAMED);
        else if (state.has_extra_call && state.has_extra_reply)
            exchange_list_doubt(list, id, REQUEST_DOUBT_UNKNOWN_PROTOCOL);
    }
    return state.has_extra_call && state.has_extra_reply;
}

/* The connections in an unknown protocol that were accepted at one address. */
typedef struct {
    uint32_t count, overlapping;
} ServiceConnections;

static ServiceConnections *service_of(GHashTable *services, const End *end)
{
    if (!g_hash_table_contains(services, end->local))
        g_hash_table_insert(services, (void *)end->local, g_new0(ServiceConnections, 1));
    return g_hash_table_lookup(services, end->local);
}

/* A busy server reads overlapping calls at once and answers them without a wait, which hides the
 * overlap. So what a good part of a service's connections show holds for the others too. */
static void doubt_services(ExchangeList *list, ExchangeId first, GHashTable *services)
{
    enum { CONNECTIONS_PER_OVERLAPPING = 8 };
    for (ExchangeId id = first; id < list->exchanges->len; id++) {
        const Exchange *exchange = exchange_list_at(list, id);
        const ServiceConnections *service = g_hash_table_lookup(
            services, channels_end(list->calls->channels, exchange->end)->local);
        if (service && service->overlapping * CONNECTIONS_PER_OVERLAPPING >= service->count)
            exchange_list_doubt(list, id, REQUEST_DOUBT_UNKNOWN_PROTOCOL);
    }
}

void default_framer_find_exchanges(ExchangeList *list)
{
    g_autoptr(Bitset) server_ends = find_server_ends(list->calls);
    g_autoptr(GHashTable) services = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    const ExchangeId first = list->exchanges->len;
    for (EndId id = 0; id < channels_count(list->calls->channels); id++) {
        const End *end = channels_end(list->calls->channels, id);
        const ExchangeId before = list->exchanges->len;
        const bool overlaps = frame_end(list, server_ends, id);
        if (list->exchanges->len > before && end->opening == OPENED_BY_ACCEPT && end->local[0]) {
            service_of(services, end)->count++;
            service_of(services, end)->overlapping += overlaps;
        }
    }
    doubt_services(list, first, services);
}
