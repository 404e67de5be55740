#pragma once

#include "graphsh/model/durations.h"
#include "graphsh/requests/exchanges.h"

typedef uint32_t RequestId; /* from 0, in order of arrival */
typedef uint32_t ShapeId;   /* from 0, the commonest first */

/* A pass gives no fewer to a processor of their own. */
enum { LEAST_REQUESTS_IN_PART = 2048 };

/* A call that a server received, with its reply; a one-way message; or an invocation of a function
 * that the user chose. The last has no exchange or connection, and its first read and last write
 * are the first and last of its recorded calls. */
typedef struct {
    ExchangeId exchange;
    EndId connection; /* the server's end */
    /* The last write of a one-way message is its last recorded work, which may be its read. */
    InvocationId first_read, last_write;
    InvocationId root;         /* that invocation, or NO_ID */
    InvocationId last_id;      /* the last invocation, on any thread, to begin before its end */
    DurationBounds bounds;     /* of its latency */
    uint64_t start_ns, end_ns; /* its arrival, and when that write was sent; as from tree_call() */
    uint64_t read_ns;          /* the return of the first read */
    uint64_t early_ns;         /* how long before its start it may have arrived */
    uint64_t sent_by_ns;       /* the latest time at which that write may have been sent, or 0 */
    uint64_t bytes_in, bytes_out;
    const char *protocol, *operation, *status; /* borrowed from the trace; NULL if unknown */
    ArrivalEvidence arrival;
    RequestDoubts doubts;
    RequestId parent; /* the request for which its client sent it, or NO_ID */
    uint32_t threads; /* of the server, that worked on it */
    bool one_way;
    /* Others that were read and answered alike went to another thread and back. It may have too. */
    bool may_be_partial;
} Request;

/* How much too short its latency may be. */
static inline uint64_t request_margin_ns(const Request *request)
{
    return request->early_ns + (MAX(request->sent_by_ns, request->end_ns) - request->end_ns);
}

/* Whether that is more than 1 ms and more than 5%. */
static inline bool request_has_margin(const Request *request)
{
    return request_margin_ns(request) > MAX(1000000, (request->end_ns - request->start_ns) / 20);
}

/* Whether its threads' work may in truth be another request's, or another's work may be its own. */
static inline bool request_has_unsure_work(const Request *request)
{
    return request->doubts &
           (request_doubt_bit(REQUEST_DOUBT_HAND_OFF) | request_doubt_bit(REQUEST_DOUBT_ORDER) |
            request_doubt_bit(REQUEST_DOUBT_JOB) | request_doubt_bit(REQUEST_DOUBT_WATCHED));
}

/* Whether a call began before a request's reply was complete. */
static inline bool request_is_open_at(const Request *request, InvocationId id)
{
    return !request->one_way && id < request->last_id;
}
