/* The requests that servers answered, and what their threads did for each. Finding them takes
 * linear time. */
#pragma once

#include "graphsh/causes/causes.h"
#include "graphsh/causes/channels.h"
#include "graphsh/model/graph.h"
#include "graphsh/objects/objects.h"
#include "graphsh/requests/exchanges.h"

typedef struct Requests Requests;
typedef uint32_t RequestId; /* from 0, in order of arrival */
typedef uint32_t ShapeId;   /* from 0, the commonest first */

/* A call that a server received, with its reply; or a one-way message. */
typedef struct {
    ExchangeId exchange;
    EndId connection; /* the server's end */
    /* The last write of a one-way message is its last recorded work, which may be its read. */
    InvocationId first_read, last_write;
    uint64_t start_ns, end_ns; /* its arrival, and the return of that write; as from tree_call() */
    uint64_t bytes_in, bytes_out;
    const char *protocol, *operation, *status; /* borrowed from the trace; NULL if unknown */
    ArrivalEvidence arrival;
    RequestDoubts doubts;
    bool one_way;
    RequestId parent; /* the request for which its client sent it, or NO_ID */
    ShapeId shape;
    uint32_t threads; /* of the server, that worked on it */
    /* Others that were read and answered alike went to another thread and back. It may have too. */
    bool may_be_partial;
} Request;

/* Requests have one shape if they made their calls from the same stacks, on as many threads. */
typedef struct {
    uint32_t count;
    RequestId typical; /* the one of median latency */
    uint64_t p50_ns, p90_ns, p99_ns, max_ns;
} RequestShape;

const Requests *context_requests(Context *context);

uint32_t requests_count(const Requests *requests);
const Request *requests_get(const Requests *requests, RequestId id);
uint32_t requests_shape_count(const Requests *requests);
const RequestShape *requests_shape(const Requests *requests, ShapeId id);
uint32_t requests_partial_count(const Requests *requests); /* those that may be */

/* The request that a server made a recorded call for, or NO_ID. Takes constant time. */
RequestId requests_of(const Requests *requests, InvocationId id);
/* Appends the InvocationIds of the calls that its server made for a request, each thread's in
 * order. Those that it shares with other requests are among them. */
void requests_append_calls(const Requests *requests, RequestId id, GArray *calls);
/* The recorded call that its thread made after one that served a request, or NO_ID. */
InvocationId requests_next_call(const Requests *requests, InvocationId id);

/* Everything done for one request: by its client if that is traced, by its server, and by the
 * traced servers that this one asked in turn. */
typedef struct {
    GArray *calls; /* InvocationId, ascending: the recorded calls */
    GArray *links; /* Link, in order of effect: each message and hand-off between those calls */
} Journey;

/* Takes time in proportion to the result. */
Journey requests_journey(const Requests *requests, RequestId id);
void journey_clear(Journey *journey);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Journey, journey_clear)

/* Makes a graph the calls, with their callers and links. */
void journey_assign(const Journey *journey, Graph *graph);
