/* Chooses requests, and sums up their shapes. A selection is an array of RequestId. */
#pragma once

#include "graphsh/requests/request_shapes.h"

/* In order of arrival, those whose operation matches a glob, or all if that is NULL. */
GArray *selection_new(Context *context, const char *operation);
/* Whether that would have the request. The glob may be NULL. */
bool selection_admits(GPatternSpec *operation, const Request *request);
/* In order of arrival, those whose end the graph has or hides. */
GArray *selection_of_graph(Context *context, const Graph *graph);
/* Those with the same program and operation as one request, which is among them. */
GArray *selection_of_peers(Context *context, RequestId id);
void selection_keep_peers(Context *context, GArray *selection, RequestId id);
/* Where traced servers ask each other, keeps the requests at the front door: at addresses that no
 * traced server calls for a request of its own. It keeps all if none is there. */
void selection_keep_front_door(Context *context, GArray *selection);
/* Keeps those for which the server made a call in or under one of these invocations. */
void selection_keep_through(Context *context, GArray *selection, const Bitset *invocations);
void selection_sort_slowest_first(Context *context, GArray *selection);

/* The selected requests of one shape. */
typedef struct {
    ShapeId shape;
    uint32_t count, doubtful;
    RequestId typical; /* of those without a doubt, or else of all, the one of median latency */
    uint64_t p50_ns, p90_ns, p99_ns, max_ns;
    DurationBounds bounds; /* of those latencies */
} ShapeSummary;

/* Returns ShapeSummaries, the commonest first. */
GArray *selection_summarise(Context *context, const GArray *selection);

/* Returns a ShapeSummary for each program and operation, the commonest first. Its shape is that of
 * its typical request. */
GArray *selection_summarise_operations(Context *context, const GArray *selection);

/* The path of the program that served it. */
const char *request_program(const CallTree *tree, const Request *request);

static inline bool request_ends_in(const Request *request, const Graph *graph)
{
    return bitset_has(graph->members, request->last_write) ||
           bitset_has(graph->hidden, request->last_write);
}

static inline uint64_t request_latency_ns(const Request *request)
{
    return request->end_ns - request->start_ns;
}
