/* For passes over the calls of every request, which can use what ThreadCalls has of each. */
#pragma once

#include "graphsh/requests/requests.h"
#include "graphsh/requests/trimming.h"

/* The calls of requests_append_calls(), as ranges of ThreadCalls.all. Sets *count. */
const CallRange *requests_ranges(const Requests *requests, RequestId id, uint32_t *count);
