/* Finds the requests that no window of a long trace holds whole: each is a call that one window
 * leaves unanswered, and a reply that a later one has no call for. Times are the TraceSet's. */
#pragma once

#include "graphsh/import/trace_set.h"
#include "graphsh/requests/exchanges.h"

/* One end of a connection, as every window knows it. */
typedef struct {
    uint64_t identity;
    uint32_t trace;
} ConnectionKey;

/* A send or receive of a server. */
typedef struct {
    ConnectionKey connection;
    uint64_t time_ns; /* when it returned */
    uint32_t tid;
} ConnectionUse;

ConnectionUse connection_use(const TraceSet *set, const CallTree *tree, InvocationId id);
bool connection_uses_agree(const ConnectionUse *a, const ConnectionUse *b);
/* Of a time as from tree_call(), on the thread of `call`. */
uint64_t connection_use_time_ns(const TraceSet *set, const CallTree *tree, InvocationId call,
                                uint64_t time_ns);

/* A window answers for the replies from `own_ns` up to `next_own_ns`. The next begins at `next_ns`.
 */
typedef struct {
    uint64_t own_ns, next_own_ns, next_ns;
} WindowShare;

/* Appends that window's halves of such requests to `halves`, which crossing_halves_new() made. */
GArray *crossing_halves_new(void);
void crossing_find_halves(const TraceSet *set, Context *context, WindowShare share, GArray *halves);

typedef struct {
    ConnectionUse read, write;
    uint64_t arrival_ns;
} CrossingRequest;

/* Returns CrossingRequests, the longest first. A few may prove to be none. */
GArray *crossing_join_halves(GArray *halves);
