/* Groups requests that were served in the same way. */
#pragma once

#include "graphsh/requests/stints.h"

/* Sets each request's shape and threads, and returns the RequestShapes. `first_served` (by
 * request) and `next_served` (by invocation) chain each request's calls. */
GArray *request_shapes_find(GArray *requests, const Stints *stints,
                            const InvocationId *first_served, const InvocationId *next_served);
