/* The evidence for a link, whoever made it. */
#pragma once

#include "graphsh/causes/causes.h"
#include "graphsh/model/graph.h"

typedef struct {
    InvocationId effect, cause;
    const char *kind;         /* a cause's kind, or "queue" or "order" */
    const char *action;       /* what the cause did, as a clause: "created this thread" */
    const char *doubt;        /* why it is inferred, as a clause; NULL if it is observed */
    ObjectId object;          /* the lock, condition, semaphore or futex; or NO_ID */
    const Delivery *delivery; /* of a message; else NULL */
} Reason;

/* The links that put the `chosen` members of `graph` under their callers and, for those that have
 * no link of their own, their causes. An array of Reason in order of effect, which the caller
 * frees.
 */
GArray *reasons_find(Context *context, const Graph *graph, const Bitset *chosen);
