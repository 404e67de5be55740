/* The requests that are invocations of functions which the user chose. */
#pragma once

#include "graphsh/requests/request.h"
#include "graphsh/requests/thread_calls.h"

/* Makes the invocations that match a pattern the context's roots of requests. Fails if none can be
 * one. */
bool function_requests_choose(Context *context, const char *text, GError **error);

typedef struct {
    GArray *requests; /* Request, in order; a nested one's parent is an index of this */
    uint32_t *around; /* by CallIndex: the innermost of them that it was made in, or NO_ID */
} FunctionRequests;

/* The context has roots. The caller frees both parts. */
FunctionRequests function_requests_find(Context *context);
