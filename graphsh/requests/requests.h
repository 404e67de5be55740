/* The requests that servers received, and what their threads did for each. doc/architecture.md
 * describes the passes that find them. */
#pragma once

#include "graphsh/causes/causes.h"
#include "graphsh/model/graph.h"
#include "graphsh/requests/request.h"

typedef struct Requests Requests;

const Requests *context_requests(Context *context);

/* Runs the analyses that requests are found from, side by side. The passes after them keep only one
 * processor busy, so a command with other work calls this, and then does that work beside them. */
void requests_prepare(Context *context);

uint32_t requests_count(const Requests *requests);
const Request *requests_get(const Requests *requests, RequestId id);

/* The request that a server made a recorded call for, or NO_ID; of several, the first. Takes
 * constant time. */
RequestId requests_of(const Requests *requests, InvocationId id);
/* Whether it made the call for several, as it does the read of a batch. */
bool requests_share(const Requests *requests, InvocationId id);
/* Appends the InvocationIds of the calls that its server made for a request, each thread's in
 * order. Those that it shares with other requests are among them. */
void requests_append_calls(const Requests *requests, RequestId id, GArray *calls);
/* Likewise for the watched calls that are too many to be evidence, and are not among those. */
void requests_append_passed_calls(const Requests *requests, RequestId id, GArray *calls);
/* Appends the ExchangeIds of the calls that its server made for it alone to other servers, traced
 * or not, in order. */
void requests_append_backend_calls(const Requests *requests, RequestId id, GArray *exchanges);

/* Of RequestId: a request, and then those that traced servers made for it, tier by tier. */
GArray *requests_family(const Requests *requests, RequestId id);

/* Everything done for one request: by its client if that is traced, by its server, and by the
 * traced servers that this one asked in turn. */
typedef struct {
    GArray *calls;  /* InvocationId, ascending: the recorded calls */
    GArray *passed; /* InvocationId, in no order: as from requests_append_passed_calls() */
    GArray *links;  /* Link, in order of effect: each message and hand-off between those calls */
} Journey;

/* Takes time in proportion to the result. */
Journey requests_journey(const Requests *requests, RequestId id);
/* Of `calls`. Takes logarithmic time. */
bool journey_has_call(const Journey *journey, InvocationId id);
void journey_clear(Journey *journey);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Journey, journey_clear)

/* Makes a graph the calls, with their callers and links. */
void journey_assign(const Journey *journey, Graph *graph);
