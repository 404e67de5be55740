#include "graphsh/requests/arrival.h"

#include "graphsh/causes/waits.h"

static void offer(Exchange *exchange, ArrivalEvidence evidence, uint64_t time_ns, InvocationId call)
{
    if (time_ns < exchange->arrival_ns) {
        exchange->arrival_ns = time_ns;
        exchange->arrival = evidence;
        exchange->arrival_call = call;
    }
}

/* A trace does not say which descriptors a poll found ready. It announced the bytes of a read if
 * that was the first use of the connection after it, and did not have to wait. */
static void offer_poll(const CallTree *tree, Exchange *exchange, const ConnectionCall *read,
                       uint64_t last_use_ns)
{
    if (read->last_wait == NO_ID || tree_role_of(tree, read->last_wait) != ROLE_POLL)
        return;
    const TreeCall poll = tree_call(tree, read->last_wait);
    if (poll.result > 0 && poll.end_ns > last_use_ns && !connection_call_blocked(tree, read, 0))
        offer(exchange, ARRIVAL_POLL, poll.end_ns, read->last_wait);
}

/* Most clients send as soon as they have connected, but nothing shows that this one did. */
static void offer_accept(const CallTree *tree, Exchange *exchange, const ConnectionCall *read,
                         InvocationId accept)
{
    if (connection_call_blocked(tree, read, 0))
        return;
    const uint64_t accepted_ns = tree_call(tree, accept).end_ns;
    offer(exchange, ARRIVAL_POLL, accepted_ns, accept);
    if (read->time_ns >= accepted_ns + SHORTEST_WAIT_NS)
        exchange->doubts |= request_doubt_bit(REQUEST_DOUBT_ARRIVAL);
}

void arrival_find(ExchangeList *list, ExchangeId id, InvocationId send)
{
    const ConnectionCalls *calls = list->calls;
    const CallTree *tree = calls->tree;
    Exchange *exchange = exchange_list_at(list, id);
    const ConnectionCall *read = exchange_list_first_call(list, id);
    exchange->arrival_ns = read->time_ns;
    exchange->arrival = ARRIVAL_READ;
    if (send != NO_ID) {
        offer(exchange, ARRIVAL_SEND, tree_call(tree, send).start_ns, send);
        return;
    }
    const End *end = channels_end(calls->channels, exchange->end);
    const bool is_first_use = read == &calls->calls[calls->first_of_end[exchange->end]];
    const uint64_t opened_ns = end->opened_by == NO_ID ? 0 : tree_call(tree, end->opened_by).end_ns;
    offer_poll(tree, exchange, read, is_first_use ? opened_ns : read[-1].time_ns);
    if (exchange->arrival == ARRIVAL_READ && is_first_use && end->opening == OPENED_BY_ACCEPT &&
        end->opened_by != NO_ID)
        offer_accept(tree, exchange, read, end->opened_by);
}
