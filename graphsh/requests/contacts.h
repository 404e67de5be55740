/* The last resort for a segment that turns out to work for a request with no edge to show how it
 * came by it: a mutex or pipe that its thread used after another that had the request. */
#pragma once

#include "graphsh/model/graph.h"
#include "graphsh/requests/segment.h"

/* An inferred link from `giver` to `taker`, whose cause is NO_ID if they had no contact. */
Link contacts_find(const Evidence *evidence, const Segment *giver, const Segment *taker);

/* The same for a way that leaves no trace, such as a queue without a lock. */
Link contacts_suppose(const Evidence *evidence, InvocationId cause, const Segment *taker);

/* From a call to the first of the taker's that ended after it, or to none. */
Link contacts_during(const Evidence *evidence, InvocationId cause, const Segment *taker);

/* From the giver's last unlock between `since` and the taker's head, or from none. */
Link contacts_from_last_release(const Evidence *evidence, const Segment *giver,
                                const Segment *taker, InvocationId since);
