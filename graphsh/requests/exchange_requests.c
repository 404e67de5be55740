#include "graphsh/requests/exchange_requests.h"

bool exchange_is_request(const Exchange *exchange)
{
    return exchange->is_incoming && exchange->call.first != NO_ID &&
           (exchange->one_way || exchange->reply.last != NO_ID);
}

/* A write that fits in the socket's buffer is with the client almost at once, and often returns
 * much later only because the client that it woke has taken its processor. But the writer may also
 * have been preempted before it sent anything. */
void request_extend(Request *request, const CallTree *tree, const MessageSpan *sent)
{
    enum { BUFFERED_BYTES = 65536, COPY_NS = 100000 };
    const TreeCall call = tree_call(tree, sent->last);
    const uint64_t sent_ns = call.role == ROLE_SEND && sent->bytes <= BUFFERED_BYTES
                                 ? MIN(call.end_ns, call.start_ns + COPY_NS)
                                 : call.end_ns;
    request->end_ns = MAX(request->end_ns, sent_ns);
    request->sent_by_ns = MAX(request->sent_by_ns, call.end_ns);
}

/* A read that an attach found blocked has no recorded end, and its time is that of the attach. */
static uint64_t first_read_ns(const CallTree *tree, const Exchange *exchange)
{
    const TreeCall read = tree_call(tree, exchange->call.first);
    return read.flags & CALL_RETURNED ? read.end_ns : MAX(read.end_ns, exchange->arrival_ns);
}

Request exchange_request(const CallTree *tree, const Exchanges *exchanges, ExchangeId id)
{
    const Exchange *exchange = exchanges_get(exchanges, id);
    const InvocationId last = exchange->one_way ? exchange->call.last : exchange->reply.last;
    const uint64_t read_ns = first_read_ns(tree, exchange);
    Request request = {.exchange = id,
                       .connection = exchange->end,
                       .first_read = exchange->call.first,
                       .last_write = last,
                       .root = NO_ID,
                       .last_id = last,
                       .start_ns = MIN(exchange->arrival_ns, read_ns),
                       .end_ns = read_ns,
                       .read_ns = read_ns,
                       .early_ns = exchange->margin_ns,
                       .bytes_in = exchange->call.bytes,
                       .bytes_out = exchange->reply.bytes,
                       .protocol = exchange->protocol,
                       .operation = exchange->operation,
                       .status = exchange->status,
                       .arrival = exchange->arrival,
                       .doubts = exchange->doubts,
                       .parent = NO_ID,
                       .one_way = exchange->one_way};
    request_extend(&request, tree, exchange->one_way ? &exchange->call : &exchange->reply);
    const InvocationId heard =
        exchange->peer == NO_ID ? NO_ID : exchanges_get(exchanges, exchange->peer)->reply.last;
    if (heard != NO_ID)
        request.sent_by_ns = MIN(request.sent_by_ns, tree_end_ns(tree, heard));
    return request;
}
