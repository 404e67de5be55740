/* What a request was, how it compares with its like, and what is unsure about it, in words. */
#pragma once

#include "graphsh/requests/request_selection.h"

/* "GET, served in 1.2 ms (request 7, status 200): 180 of 200 look like this". The caller frees
 * it. */
char *request_title(Context *context, RequestId id);

/* Sentences on its doubts and on the margin of its arrival; empty if there is nothing to say. The
 * caller frees it. */
char *request_caveats(const Request *request);
