/* The requests that are invocations of functions which the user chose. */
#pragma once

#include "graphsh/requests/request.h"
#include "graphsh/requests/thread_calls.h"

/* Of the invocations that match a pattern, leaves those that can be requests: a watched function's
 * own calls, and of any other function those that have a recorded call beneath them. */
void function_requests_keep_roots(const CallTree *tree, Bitset *matches);

typedef struct {
    GArray *requests; /* Request, in order; a nested one's parent is an index of this */
    uint32_t *around; /* by CallIndex: the innermost of them that it was made in, or NO_ID */
} FunctionRequests;

/* The context has roots. The caller frees both parts. */
FunctionRequests function_requests_find(Context *context);
