/* What the use of a channel says about the request that a thread works for. A request's own reads
 * and writes are the only certain evidence, and overrule whatever was supposed before. */
#include "graphsh/requests/workers.h"

/* Where the work begins that leads to a read. */
static InvocationId find_lead_in(Attribution *state, const Step *step)
{
    const Stint *stint = current_stint(state, step);
    InvocationId wait = recent_wait(state, step);
    if (wait == NO_ID)
        return seams_find_opening(&state->seams,
                                  stint->anchor == NO_ID ? stint->first : stint->anchor, step->id);
    if (tree_role_of(state->tree, wait) == ROLE_POLL) {
        seams_learn_opening(&state->seams, wait, step->id);
        step->worker->idle_place = stints_place_of(state->stints, wait);
    }
    return wait;
}

static void read_hand_off(Attribution *state, const Step *step)
{
    Link origin = link_from_cause(state, step->id);
    RequestId given = request_behind(state, origin.cause), held = request_in_hand(state, step);
    if (given == NO_ID && held != NO_ID && step->place != step->worker->pickup_place)
        return;
    StintId before = step->worker->stint;
    bool is_returned = held != NO_ID && given == held;
    if (!is_returned)
        step->worker->pickup_place = step->place;
    Stint *stint =
        begin_stint(state, step, is_returned ? step->id : find_lead_in(state, step), given, origin);
    stint->continues = is_returned ? before : NO_ID;
    stint->anchor = given == NO_ID ? NO_ID : step->id;
    if (given != NO_ID && !is_returned)
        rounds_begin(state->rounds, step->worker->stint, step->id);
}

/* If the thread was handed the connection, the new stint has that as its origin. */
static void read_new_request(Attribution *state, const Step *step, RequestId request)
{
    Stint former = *current_stint(state, step);
    InvocationId wait = recent_wait(state, step);
    bool was_handed = former.origin.cause != NO_ID && former.anchor == NO_ID &&
                      (wait == NO_ID || wait <= former.origin.effect);
    if (was_handed)
        begin_stint(state, step, former.first, request, former.origin);
    else
        begin_stint(state, step, find_lead_in(state, step), request, NO_LINK);
}

/* Where the work begins that leads to a call for another request than the stint's. */
static InvocationId find_change(const Attribution *state, const Step *step)
{
    const Stint *stint = current_stint(state, step);
    if (stint->anchor == NO_ID || (!stint->is_certain && request_in_hand(state, step) != NO_ID))
        return stint->first;
    if (recent_wait(state, step) != NO_ID)
        return recent_wait(state, step);
    if (stint->request != NO_ID && request_in_hand(state, step) == NO_ID)
        return seams_find_end(&state->seams, stint->anchor, step->id);
    return seams_find_branch(&state->seams, stint->anchor, step->id);
}

static bool came_by_pipe(const Attribution *state, const Stint *stint)
{
    EndId end = stint->origin.cause == NO_ID
                    ? NO_ID
                    : channels_end_of(state->channels, stint->origin.cause);
    return end != NO_ID && channels_end(state->channels, end)->kind == CHANNEL_PIPE;
}

/* Threads that read one pipe at once may have got one another's bytes. If the stint that handed
 * this one its request is such a reader, the mistake was made there. */
static bool correct_giver(Attribution *state, const Stint *mistaken, RequestId request)
{
    Stint *giver = stints_holding(state->stints, mistaken->origin.cause);
    if (mistaken->is_certain || !came_by_pipe(state, mistaken) || giver->is_certain ||
        giver->origin.kind != LINK_INFERRED || !came_by_pipe(state, giver))
        return false;
    giver = reassign_stint(state, state->stints->of_call[mistaken->origin.cause], request);
    giver->origin = contacts_find_origin(state->contacts, giver);
    return true;
}

/* `last_user` is the stint that last used this channel for the request, or NO_ID. */
static void change_request(Attribution *state, const Step *step, RequestId request,
                           StintId last_user)
{
    Stint former = *current_stint(state, step);
    InvocationId first = find_change(state, step);
    bool was_mistaken = first == former.first;
    if (was_mistaken && correct_giver(state, &former, request)) {
        reassign_stint(state, step->worker->stint, request)->is_certain = true;
        return;
    }
    Stint *stint = begin_stint(state, step, first, request, NO_LINK);
    stint->queue = former.queue;
    stint->continues = last_user;
    stint->is_certain = true;
    const Stint *user = last_user == NO_ID ? NULL : stints_get(state->stints, last_user);
    QueueEntry entry;
    if (was_mistaken && former.queue != NO_ID &&
        queues_correct(state->queues, former.queue, &step->worker->taken, request, &entry))
        stint->origin = (Link){first, entry.release, LINK_INFERRED};
    else if (!user || user->first == NO_ID ||
             tree_thread_of(state->tree, user->first) != tree_thread_of(state->tree, step->id))
        stint->origin = contacts_find_origin(state->contacts, stint);
}

/* The call is for no request, so the thread has turned to other things. */
static void leave_request(Attribution *state, const Step *step)
{
    if (current_stint(state, step)->request != NO_ID || step->call.role == ROLE_ACCEPT)
        begin_stint(state, step, find_lead_in(state, step), NO_ID, NO_LINK);
    current_stint(state, step)->anchor = step->id;
}

static void use_server_end(Attribution *state, const Step *step, Tie *tie)
{
    bool moves_bytes = call_moves_bytes(&step->call);
    RequestId id =
        moves_bytes ? state->exchanges->served[step->id] : if_unanswered(state, tie->request);
    if (id == NO_ID || !moves_bytes) {
        /* A worker may peek, or find nothing yet, on the connection that it was handed. */
        const Stint *stint = current_stint(state, step);
        bool is_waiting = stint->request == NO_ID && stint->origin.cause != NO_ID;
        if (!is_waiting && (id == NO_ID || id != stint->request))
            leave_request(state, step);
        return;
    }
    const Request *request = &g_array_index(state->exchanges->requests, Request, id);
    if (step->id == request->first_read)
        read_new_request(state, step, id);
    else if (id != current_stint(state, step)->request)
        change_request(state, step, id, NO_ID);
    current_stint(state, step)->is_certain = true;
    current_stint(state, step)->anchor = step->id;
    tie->request = id;
    if (step->id == request->last_write)
        bitset_add(state->answered, id);
}

/* A server that asks another does so for the request in hand, and the answer is for the same. If
 * it asks again before the answer has come, answers can no longer be told apart. */
static void use_client_end(Attribution *state, const Step *step, Tie *tie)
{
    RequestId held = request_in_hand(state, step), tied = if_unanswered(state, tie->request);
    bool sends = step->call.role == ROLE_SEND;
    if (sends && tie->state == TIE_ASKED && tied != NO_ID && held != NO_ID && held != tied)
        tie->state = TIE_SHARED;
    if (tie->state == TIE_SHARED)
        return;
    bool asks_anew = sends && (tied == NO_ID || tie->state == TIE_ANSWERED);
    if (step->call.role == ROLE_CONNECT || asks_anew)
        tied = held;
    if (tied == NO_ID && held != NO_ID)
        leave_request(state, step);
    else if (tied != held)
        change_request(state, step, tied, tie->stint);
    if (tied != NO_ID)
        current_stint(state, step)->anchor = step->id;
    tie->request = tied;
    tie->stint = step->worker->stint;
    if (step->call.role == ROLE_CONNECT)
        tie->state = TIE_CONNECTED;
    else if (call_moves_bytes(&step->call) && (sends || tie->state == TIE_ASKED))
        tie->state = sends ? TIE_ASKED : TIE_ANSWERED;
}

void note_channel_use(Attribution *state, const Step *step, EndId id)
{
    const End *end = channels_end(state->channels, id);
    Role role = step->call.role;
    if (role == ROLE_ACCEPT) {
        step->worker->is_polling = false;
        leave_request(state, step);
    } else if (end_is_connection(end)) {
        bool serves =
            bitset_has(state->exchanges->server_ends, id) || end->opening == OPENED_BY_ACCEPT;
        (serves ? use_server_end : use_client_end)(state, step, &state->ties[id]);
    } else if (call_moves_bytes(&step->call) && role == ROLE_RECEIVE) {
        read_hand_off(state, step);
    } else if (call_moves_bytes(&step->call)) {
        step->worker->is_free = true;
    }
}
