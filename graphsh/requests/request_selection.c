#include "graphsh/requests/request_selection.h"

#include "common/order.h"

GArray *selection_new(Context *context, const char *operation)
{
    const Requests *requests = context_requests(context);
    g_autoptr(GPatternSpec) glob = operation ? g_pattern_spec_new(operation) : NULL;
    GArray *selection = ARRAY_OF(RequestId);
    for (RequestId id = 0; id < requests_count(requests); id++) {
        const char *own = requests_get(requests, id)->operation;
        if (!glob || (own && g_pattern_spec_match_string(glob, own)))
            g_array_append_val(selection, id);
    }
    return selection;
}

void selection_keep_through(Context *context, GArray *selection, const Bitset *invocations)
{
    const CallTree *tree = context->tree;
    g_autoptr(Bitset) below = bitset_copy(invocations);
    for (InvocationId id = 0; id < tree_summary(tree)->invocations; id++)
        if (tree_parent_of(tree, id) != NO_ID && bitset_has(below, tree_parent_of(tree, id)))
            bitset_add(below, id);
    g_autoptr(GArray) calls = ARRAY_OF(InvocationId);
    guint kept = 0;
    FOR_EACH(RequestId, id, selection) {
        requests_append_calls(context_requests(context), *id, g_array_set_size(calls, 0));
        requests_append_passed_calls(context_requests(context), *id, calls);
        bool passes = false;
        FOR_EACH(InvocationId, call, calls)
            passes |= bitset_has(below, *call);
        if (passes)
            g_array_index(selection, RequestId, kept++) = *id;
    }
    g_array_set_size(selection, kept);
}

static int compare_slowest_first(const void *left, const void *right, void *requests)
{
    const uint64_t a = request_latency_ns(requests_get(requests, *(const RequestId *)left));
    const uint64_t b = request_latency_ns(requests_get(requests, *(const RequestId *)right));
    return COMPARE(b, a);
}

void selection_sort_slowest_first(Context *context, GArray *selection)
{
    g_array_sort_with_data(selection, compare_slowest_first, (void *)context_requests(context));
}

typedef struct {
    uint64_t latency_ns;
    ShapeId shape;
    RequestId id;
    bool has_doubt;
    uint8_t bounds; /* DurationBounds */
} RankedRequest;

static int compare_ranked(const void *left, const void *right)
{
    const RankedRequest *a = left, *b = right;
    return COMPARE(a->shape, b->shape) ?: COMPARE(a->latency_ns, b->latency_ns);
}

/* The index of the nearest rank. */
static uint32_t percentile(uint32_t count, uint32_t percent)
{
    return (uint32_t)(((uint64_t)count * percent + 99) / 100 - 1);
}

static RequestId find_typical(const RankedRequest *first, uint32_t count, uint32_t doubtful)
{
    if (doubtful == count)
        return first[percentile(count, 50)].id;
    for (uint32_t quicker = percentile(count - doubtful, 50);; first++)
        if (!first->has_doubt && quicker-- == 0)
            return first->id;
}

static ShapeSummary summarise(const RankedRequest *first, uint32_t count)
{
    uint32_t doubtful = 0;
    DurationBounds bounds = DURATION_EXACT;
    for (uint32_t i = 0; i < count; i++) {
        doubtful += first[i].has_doubt;
        bounds |= first[i].bounds;
    }
    return (ShapeSummary){.shape = first->shape,
                          .count = count,
                          .doubtful = doubtful,
                          .bounds = bounds,
                          .typical = find_typical(first, count, doubtful),
                          .p50_ns = first[percentile(count, 50)].latency_ns,
                          .p90_ns = first[percentile(count, 90)].latency_ns,
                          .p99_ns = first[percentile(count, 99)].latency_ns,
                          .max_ns = first[count - 1].latency_ns};
}

static int compare_commonest_first(const void *left, const void *right)
{
    const ShapeSummary *a = left, *b = right;
    return COMPARE(b->count, a->count);
}

GArray *selection_summarise(Context *context, const GArray *selection)
{
    const Requests *requests = context_requests(context);
    const Shapes *shapes = context_shapes(context);
    g_autoptr(GArray) ranked =
        g_array_sized_new(false, false, sizeof(RankedRequest), selection->len);
    FOR_EACH(RequestId, id, selection) {
        const Request *request = requests_get(requests, *id);
        const RankedRequest row = {request_latency_ns(request), shapes_of(shapes, *id), *id,
                                   request->doubts != 0, (uint8_t)request->bounds};
        g_array_append_val(ranked, row);
    }
    g_array_sort(ranked, compare_ranked);
    GArray *summaries = ARRAY_OF(ShapeSummary);
    for (guint start = 0, count; start < ranked->len; start += count) {
        const RankedRequest *first = &g_array_index(ranked, RankedRequest, start);
        for (count = 1; start + count < ranked->len && first[count].shape == first->shape;)
            count++;
        const ShapeSummary summary = summarise(first, count);
        g_array_append_val(summaries, summary);
    }
    g_array_sort(summaries, compare_commonest_first);
    return summaries;
}
