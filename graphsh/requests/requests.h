/* The requests that servers answered, and what their threads did for each. Finding them takes
 * linear time. */
#pragma once

#include "graphsh/causes/causes.h"
#include "graphsh/causes/channels.h"
#include "graphsh/model/graph.h"
#include "graphsh/objects/objects.h"
#include "graphsh/requests/doubts.h"

typedef struct Requests Requests;
typedef uint32_t RequestId; /* from 0, in order of arrival */
typedef uint32_t ShapeId;   /* from 0, the commonest first */

/* The bytes that a server read on a connection up to its reply, and that reply. */
typedef struct {
    EndId connection; /* the server's end */
    InvocationId first_read, last_write;
    uint64_t start_ns, end_ns; /* when those two returned, as from tree_call() */
    uint64_t bytes_in, bytes_out;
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
