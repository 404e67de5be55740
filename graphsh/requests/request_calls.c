#include "graphsh/requests/request_calls.h"

#include "graphsh/requests/requests_data.h"

const CallRange *requests_ranges(const Requests *requests, RequestId id, uint32_t *count)
{
    const RequestLists *ranges = &requests->work.ranges;
    *count = ranges->first[id + 1] - ranges->first[id];
    return &g_array_index(ranges->items, CallRange, ranges->first[id]);
}
