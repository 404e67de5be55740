#include "graphsh/requests/turns.h"

#include "common/order.h"
#include "graphsh/requests/stints.h"
#include "graphsh/traffic/addresses.h"

/* The most that a farewell or a heartbeat is taken to be. */
enum { ASIDE_MAX_BYTES = 256 };
enum { FAREWELL_DELAY_NS = 1000000000, PAUSE_NS = 1000000 };

typedef struct {
    uint64_t time_ns; /* a read counts when it returns, and a write when it begins */
    InvocationId id;
    EndId end;
    bool is_timed; /* its thread's last wait timed out, and it has read nothing since */
} Transfer;

static int compare_transfers(const void *left, const void *right)
{
    const Transfer *a = left, *b = right;
    return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->id, b->id);
}

static GArray *list_transfers(const CallTree *tree, const Channels *channels)
{
    GArray *transfers = g_array_new(false, false, sizeof(Transfer));
    g_autofree bool *is_timed = g_new0(bool, tree_summary(tree)->threads);
    for (InvocationId id = 0; id < tree_summary(tree)->invocations; id++) {
        Role role = tree_role_of(tree, id);
        if (role_is_wait(role) || role == ROLE_RECEIVE)
            is_timed[tree_thread_of(tree, id)] = wait_timed_out(tree, id);
        EndId end = channels_end_of(channels, id);
        if (end == NO_ID || !end_is_connection(channels_end(channels, end)))
            continue;
        TreeCall call = tree_call(tree, id);
        Transfer transfer = {call.role == ROLE_RECEIVE ? call.end_ns : call.start_ns, id, end,
                             is_timed[tree_thread_of(tree, id)]};
        if (call_moves_bytes(&call) || call.role == ROLE_SHUTDOWN || call.role == ROLE_CLOSE)
            g_array_append_val(transfers, transfer);
    }
    g_array_sort(transfers, compare_transfers);
    return transfers;
}

typedef struct {
    bool is_decided;
    RequestId last, answered;  /* the latest, and the latest with a reply; or NO_ID */
    InvocationId write_before; /* in that reply, the one before the last; or NO_ID */
    uint32_t chances;          /* requests to come that may begin with the answer to a heartbeat */
    bool may_acknowledge;      /* the latest is one of those, and has had one read */
    uint32_t replies;
    uint32_t handovers; /* times that another thread carried on a reply */
    uint32_t relays;    /* replies that another thread than the reader began */
} EndState;

/* Who reads first is the last resort: a recording may begin between a request and its reply. */
static bool is_server(const Channels *channels, const End *end, const TreeCall *first)
{
    if (end->opening == OPENED_BY_ACCEPT || end->opening == OPENED_BY_CONNECT)
        return end->opening == OPENED_BY_ACCEPT;
    Opening other = end->peer == NO_ID ? OPENED_UNSEEN : channels_end(channels, end->peer)->opening;
    if (other == OPENED_BY_ACCEPT || other == OPENED_BY_CONNECT)
        return other == OPENED_BY_CONNECT;
    if (end->kind == CHANNEL_TCP &&
        address_has_high_port(end->local) != address_has_high_port(end->remote))
        return address_has_high_port(end->remote);
    return first->role == ROLE_RECEIVE;
}

static bool changes_thread(const CallTree *tree, InvocationId earlier, InvocationId later)
{
    return earlier != NO_ID && tree_thread_of(tree, earlier) != tree_thread_of(tree, later);
}

/* A few bytes after a reply, from a thread that had no part in it and that only the clock woke. */
static bool is_heartbeat(const CallTree *tree, const Request *request, const Transfer *transfer,
                         const TreeCall *call)
{
    return transfer->is_timed && call->result <= ASIDE_MAX_BYTES &&
           changes_thread(tree, request->last_write, transfer->id) &&
           changes_thread(tree, request->first_read, transfer->id);
}

/* A few bytes that follow a heartbeat, and are followed by a pause, only acknowledged it. */
static bool begins_request(const GArray *requests, const EndState *state, const TreeCall *read)
{
    if (state->last == NO_ID)
        return true;
    const Request *last = &g_array_index(requests, Request, state->last);
    return last->bytes_out > 0 || (state->may_acknowledge && last->bytes_in <= ASIDE_MAX_BYTES &&
                                   read->end_ns > last->start_ns + PAUSE_NS);
}

static void add_transfer(Turns *exchanges, const CallTree *tree, EndState *state,
                         const Transfer *transfer, const TreeCall *call)
{
    GArray *requests = exchanges->requests;
    bool begins = call->role == ROLE_RECEIVE && begins_request(requests, state, call);
    if (call->role == ROLE_RECEIVE) {
        state->may_acknowledge = begins && state->chances > 0;
        state->chances -= state->may_acknowledge;
    }
    if (begins) {
        Request request = {.connection = transfer->end,
                           .first_read = transfer->id,
                           .last_write = NO_ID,
                           .start_ns = call->end_ns,
                           .parent = NO_ID};
        state->last = g_array_append_val(requests, request)->len - 1;
    }
    /* What a server says before it has read anything is a greeting. */
    if (state->last == NO_ID)
        return;
    Request *request = &g_array_index(requests, Request, state->last);
    if (is_heartbeat(tree, request, transfer, call)) {
        /* A client that reads only during a call sends one more request before it sees this. */
        state->chances = 2;
        return;
    }
    exchanges->served[transfer->id] = state->last;
    if (call->role == ROLE_RECEIVE) {
        request->bytes_in += (uint64_t)call->result;
    } else {
        if (request->last_write == NO_ID) {
            state->answered = state->last;
            state->replies++;
            state->relays += changes_thread(tree, request->first_read, transfer->id);
        }
        request->bytes_out += (uint64_t)call->result;
        state->write_before = request->last_write;
        request->last_write = transfer->id;
        state->handovers += changes_thread(tree, state->write_before, transfer->id);
        request->end_ns = call->end_ns;
    }
}

/* A few last words before closing are no part of the last reply, if they come long after it or,
 * unlike all replies before, from another thread. */
static void drop_farewell(Turns *exchanges, const CallTree *tree, EndState *state)
{
    if (!state->is_decided || state->write_before == NO_ID)
        return;
    Request *request = &g_array_index(exchanges->requests, Request, state->answered);
    TreeCall before = tree_call(tree, state->write_before),
             last = tree_call(tree, request->last_write);
    bool is_unusual = state->replies > 1 && state->handovers == 1 &&
                      changes_thread(tree, state->write_before, request->last_write);
    if (last.result <= ASIDE_MAX_BYTES &&
        (is_unusual || last.start_ns > before.end_ns + FAREWELL_DELAY_NS)) {
        exchanges->served[request->last_write] = NO_ID;
        request->bytes_out -= (uint64_t)last.result;
        request->last_write = state->write_before;
        request->end_ns = before.end_ns;
    }
    state->write_before = NO_ID;
}

/* Where both ends take their leave at once, the server's words follow the client's without
 * answering them. They are of the same small size and, unlike all replies before, come from another
 * thread than the reader, which then closes. */
static void drop_crossed_farewells(Turns *exchanges, const CallTree *tree, const EndState *state,
                                   InvocationId closing)
{
    if (state->replies < 2 || state->relays != 1 || state->write_before != NO_ID)
        return;
    Request *request = &g_array_index(exchanges->requests, Request, state->answered);
    if (request->bytes_in == request->bytes_out && request->bytes_out <= ASIDE_MAX_BYTES &&
        changes_thread(tree, request->first_read, request->last_write) &&
        !changes_thread(tree, request->last_write, closing))
        request->bytes_out = 0;
}

static void drop_unanswered(Turns *exchanges, const GArray *transfers)
{
    GArray *requests = exchanges->requests;
    g_autofree RequestId *renumbered = g_new(RequestId, requests->len);
    guint kept = 0;
    for (guint id = 0; id < requests->len; id++) {
        Request request = g_array_index(requests, Request, id);
        renumbered[id] = request.bytes_out ? kept : NO_ID;
        if (request.bytes_out)
            g_array_index(requests, Request, kept++) = request;
    }
    g_array_set_size(requests, kept);
    for (guint i = 0; i < transfers->len; i++) {
        RequestId *served = &exchanges->served[g_array_index(transfers, Transfer, i).id];
        if (*served != NO_ID)
            *served = renumbered[*served];
    }
}

Turns turns_find(const CallTree *tree, const Channels *channels)
{
    uint32_t invocations = tree_summary(tree)->invocations;
    Turns exchanges = {g_array_new(false, false, sizeof(Request)), g_new(RequestId, invocations),
                       bitset_new(channels_count(channels))};
    for (InvocationId id = 0; id < invocations; id++)
        exchanges.served[id] = NO_ID;
    g_autoptr(GArray) transfers = list_transfers(tree, channels);
    g_autofree EndState *states = g_new0(EndState, channels_count(channels));
    for (guint i = 0; i < transfers->len; i++) {
        const Transfer *transfer = &g_array_index(transfers, Transfer, i);
        const End *end = channels_end(channels, transfer->end);
        EndState *state = &states[transfer->end];
        TreeCall call = tree_call(tree, transfer->id);
        if (!call_moves_bytes(&call)) {
            drop_crossed_farewells(&exchanges, tree, state, transfer->id);
            drop_farewell(&exchanges, tree, state);
            continue;
        }
        if (!state->is_decided) {
            *state = (EndState){
                .is_decided = true, .last = NO_ID, .answered = NO_ID, .write_before = NO_ID};
            bool peer_serves = end->peer != NO_ID && bitset_has(exchanges.server_ends, end->peer);
            if (!peer_serves && is_server(channels, end, &call))
                bitset_add(exchanges.server_ends, transfer->end);
        }
        if (bitset_has(exchanges.server_ends, transfer->end))
            add_transfer(&exchanges, tree, state, transfer, &call);
    }
    drop_unanswered(&exchanges, transfers);
    return exchanges;
}
