/* One line that says what a request was, and how it compares with its like. */
#pragma once

#include "graphsh/requests/request_selection.h"

/* "GET, served in 1.2 ms (request 7, status 200): 180 of 200 look like this". The caller frees
 * it. */
char *request_title(Context *context, RequestId id);
