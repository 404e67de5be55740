#include "graphsh/requests/partial.h"

#include "common/id_table.h"

static StackNumber stack_of(const ThreadCalls *calls, InvocationId id)
{
    return calls->all[thread_calls_find(calls, id)].stack;
}

/* Whether the thread that read a request, and will answer it, passes it to another. */
static bool goes_out(const CallTree *tree, const RequestWork *work, const Request *request,
                     RequestId id)
{
    const TreeThreadId thread = tree_thread_of(tree, request->first_read);
    REQUEST_FOR_EACH(Link, link, work->links, id)
    if (link->cause > request->first_read && tree_thread_of(tree, link->cause) == thread &&
        tree_thread_of(tree, link->effect) != thread)
        return tree_thread_of(tree, request->last_write) == thread;
    return false;
}

void partial_requests_mark(Request *requests, uint32_t count, const RequestWork *work,
                           const ThreadCalls *calls)
{
    g_autoptr(GHashTable) ways = id_table_new(); /* by the stacks of the read and the reply */
    for (RequestId id = 0; id < count; id++)
        if (!requests[id].one_way && goes_out(calls->tree, work, &requests[id], id))
            id_table_set(ways, stack_of(calls, requests[id].first_read),
                         stack_of(calls, requests[id].last_write), id);
    for (RequestId id = 0; g_hash_table_size(ways) > 0 && id < count; id++) {
        Request *request = &requests[id];
        request->may_be_partial = request->threads == 1 &&
                                  work->ranges.first[id + 1] - work->ranges.first[id] > 1 &&
                                  id_table_get(ways, stack_of(calls, request->first_read),
                                               stack_of(calls, request->last_write)) != NO_ID;
        if (request->may_be_partial)
            request->doubts |= request_doubt_bit(REQUEST_DOUBT_HAND_OFF);
    }
}
