#include "graphsh/requests/partial.h"

#include "common/id_table.h"

static StackNumber stack_of(const ThreadCalls *calls, InvocationId id)
{
    return calls->all[thread_calls_find(calls, id)].stack;
}

/* A queue with a mutex shows every hand-off, so one that few requests make is their own affair. */
enum { REQUESTS_PER_HAND_OFF = 20 };

/* Requests that were read and answered from the same stacks. */
typedef struct {
    uint32_t count, seen; /* all of them, and those that went to another thread */
    bool is_notified;     /* that thread was woken through a pipe or eventfd */
} RequestRoute;

/* The link by which the thread that read a request, and will answer it, passes it on; or NULL. */
static const Link *find_way_out(const CallTree *tree, const RequestWork *work,
                                const Request *request, RequestId id)
{
    const TreeThreadId thread = tree_thread_of(tree, request->first_read);
    if (request->one_way || request->root != NO_ID ||
        tree_thread_of(tree, request->last_write) != thread)
        return NULL;
    REQUEST_FOR_EACH(Link, link, work->links, id)
    if (link->cause > request->first_read && tree_thread_of(tree, link->cause) == thread &&
        tree_thread_of(tree, link->effect) != thread)
        return link;
    return NULL;
}

static RequestRoute *find_route(GHashTable *indexes, GArray *routes, const ThreadCalls *calls,
                                const Request *request)
{
    const StackNumber read = stack_of(calls, request->first_read),
                      write = stack_of(calls, request->last_write);
    uint32_t index = id_table_get(indexes, read, write);
    if (index == NO_ID) {
        index = g_array_append_vals(routes, &(RequestRoute){0}, 1)->len - 1;
        id_table_set(indexes, read, write, index);
    }
    return &g_array_index(routes, RequestRoute, index);
}

void partial_requests_mark(Request *requests, uint32_t count, const RequestWork *work,
                           const ThreadCalls *calls)
{
    g_autoptr(GHashTable) indexes = id_table_new();
    g_autoptr(GArray) routes = ARRAY_OF(RequestRoute);
    for (RequestId id = 0; id < count; id++) {
        const Link *link = find_way_out(calls->tree, work, &requests[id], id);
        if (link) {
            RequestRoute *route = find_route(indexes, routes, calls, &requests[id]);
            route->seen++;
            route->is_notified |= tree_role_of(calls->tree, link->effect) == ROLE_RECEIVE;
        }
    }
    if (routes->len == 0)
        return;
    for (RequestId id = 0; id < count; id++)
        find_route(indexes, routes, calls, &requests[id])->count++;
    for (RequestId id = 0; id < count; id++) {
        Request *request = &requests[id];
        if (request->threads > 1 || work->ranges.first[id + 1] - work->ranges.first[id] < 2)
            continue;
        const RequestRoute *route = find_route(indexes, routes, calls, request);
        request->may_be_partial =
            route->is_notified || route->seen > route->count / REQUESTS_PER_HAND_OFF;
        if (request->may_be_partial)
            request->doubts |= request_doubt_bit(REQUEST_DOUBT_HAND_OFF);
    }
}
