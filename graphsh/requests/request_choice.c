#include "graphsh/requests/request_choice.h"

#include "graphsh/completeness/stalls.h"

static bool is_start_up(Context *context, RequestId id)
{
    const Shapes *shapes = context_shapes(context);
    return shapes_get(shapes, shapes_of(shapes, id))->is_start_up;
}

/* Whether a rarer shape shows the same thing more fully or more surely, or is nearly as common and
 * has no doubt. */
static bool is_better(const Requests *requests, const ShapeSummary *rarer,
                      const ShapeSummary *commonest)
{
    const Request *other = requests_get(requests, rarer->typical),
                  *usual = requests_get(requests, commonest->typical);
    const bool is_same = g_strcmp0(other->operation, usual->operation) == 0;
    if (other->may_be_partial)
        return false;
    if (is_same && usual->may_be_partial && other->threads > usual->threads)
        return true;
    return usual->doubts && !other->doubts &&
           ((is_same && usual->operation) || 2 * rarer->count >= commonest->count);
}

RequestId request_choose_typical(Context *context, const GArray *selection)
{
    const Requests *requests = context_requests(context);
    g_autoptr(GArray) summaries = selection_summarise(context, selection);
    const ShapeSummary *commonest = NULL;
    FOR_EACH(ShapeSummary, summary, summaries) {
        if (is_start_up(context, summary->typical))
            continue;
        if (!commonest)
            commonest = summary;
        else if (is_better(requests, summary, commonest))
            return summary->typical;
    }
    return commonest ? commonest->typical : NO_ID;
}

/* Every thread's stalls are taken off, and not only those on the critical path. As a recording
 * begins, all stacks are new, and a request queues behind stalled threads in ways that no call
 * shows.
 */
uint64_t request_own_latency_ns(Context *context, RequestId id)
{
    const Request *request = requests_get(context_requests(context), id);
    const uint64_t stalled_ns =
        stalls_within_ns(context_stalls(context), NO_ID, request->start_ns, request->end_ns);
    return request_latency_ns(request) - MIN(request_latency_ns(request), stalled_ns);
}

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
        own_ns = request_own_latency_ns(context, *id);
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
