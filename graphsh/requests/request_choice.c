#include "graphsh/requests/request_choice.h"

#include "graphsh/completeness/stalls.h"

static bool is_start_up(Context *context, RequestId id)
{
    const Shapes *shapes = context_shapes(context);
    return shapes_get(shapes, shapes_of(shapes, id))->is_start_up;
}

/* Whether a request of a rarer shape shows the same thing more fully, or more surely. */
static bool is_better(const Request *other, const Request *commonest)
{
    if (other->may_be_partial || g_strcmp0(other->operation, commonest->operation) != 0)
        return false;
    return (commonest->may_be_partial && other->threads > commonest->threads) ||
           (commonest->operation && commonest->doubts && !other->doubts);
}

RequestId request_choose_typical(Context *context, const GArray *selection)
{
    const Requests *requests = context_requests(context);
    g_autoptr(GArray) summaries = selection_summarise(context, selection);
    RequestId commonest = NO_ID;
    FOR_EACH(ShapeSummary, summary, summaries) {
        if (is_start_up(context, summary->typical))
            continue;
        if (commonest == NO_ID)
            commonest = summary->typical;
        else if (is_better(requests_get(requests, summary->typical),
                           requests_get(requests, commonest)))
            return summary->typical;
    }
    return commonest;
}

/* Every thread's stalls are taken off, and not only those on the critical path. As a recording
 * begins, all stacks are new, and a request queues behind stalled threads in ways that no call
 * shows.
 */
RequestId request_choose_slowest(Context *context, const GArray *selection)
{
    const Requests *requests = context_requests(context);
    RequestId slowest = NO_ID;
    uint64_t longest_ns = 0;
    FOR_EACH(RequestId, id, selection) {
        const Request *request = requests_get(requests, *id);
        uint64_t own_ns = request_latency_ns(request);
        if (is_start_up(context, *id) || (slowest != NO_ID && own_ns <= longest_ns))
            continue;
        own_ns -= MIN(own_ns, stalls_within_ns(context_stalls(context), NO_ID, request->start_ns,
                                               request->end_ns));
        if (slowest == NO_ID || own_ns > longest_ns) {
            slowest = *id;
            longest_ns = own_ns;
        }
    }
    return slowest;
}

RequestId request_find_outermost(const Requests *requests, RequestId id)
{
    while (requests_get(requests, id)->parent < id)
        id = requests_get(requests, id)->parent;
    return id;
}
