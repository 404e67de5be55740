/* When each exchange was under way, what else was at the time, and which of its reads and writes
 * have context pointers. */
#pragma once

#include "graphsh/requests/exchanges.h"

typedef struct {
    uint64_t start_ns, end_ns; /* of its first read or write, and of its last */
    uint32_t process;          /* an index of `requests_by_process` */
    uint32_t first_call, call_count;
    bool overlaps;    /* it is incoming, with pointers, as is another of its process meanwhile */
    bool multiplexed; /* another is under way on its connection at the same time */
} ExchangeSpan;

typedef struct {
    InvocationId id;
    bool is_reply;
} ExchangeCall;

typedef struct {
    uint32_t count;
    ExchangeSpan *spans;
    ExchangeCall *calls;
    GArray *requests_by_process; /* uint32_t: how many of its incoming exchanges have pointers */
} ExchangeSpans;

/* When a call counts as made. A read may have begun to wait long before its bytes came, and a write
 * may return after the peer has answered it. */
static inline uint64_t call_context_time_ns(const TreeCall *call)
{
    return call->role == ROLE_RECEIVE ? call->end_ns : call->start_ns;
}

ExchangeSpans exchange_spans_find(Context *context);
void exchange_spans_clear(ExchangeSpans *spans);
