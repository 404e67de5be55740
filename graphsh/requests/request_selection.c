#include "graphsh/requests/request_selection.h"

#include "common/keyed_ids.h"
#include "common/order.h"

bool selection_admits(GPatternSpec *operation, const Request *request)
{
    return !operation ||
           (request->operation && g_pattern_spec_match_string(operation, request->operation));
}

GArray *selection_new(Context *context, const char *operation)
{
    const Requests *requests = context_requests(context);
    g_autoptr(GPatternSpec) glob = operation ? g_pattern_spec_new(operation) : NULL;
    GArray *selection = ARRAY_OF(RequestId);
    for (RequestId id = 0; id < requests_count(requests); id++)
        if (selection_admits(glob, requests_get(requests, id)))
            g_array_append_val(selection, id);
    return selection;
}

GArray *selection_of_graph(Context *context, const Graph *graph)
{
    const Requests *requests = context_requests(context);
    GArray *selection = ARRAY_OF(RequestId);
    for (RequestId id = 0; id < requests_count(requests); id++)
        if (request_ends_in(requests_get(requests, id), graph))
            g_array_append_val(selection, id);
    return selection;
}

const char *request_program(const CallTree *tree, const Request *request)
{
    return tree_thread(tree, tree_thread_of(tree, request->first_read))->program;
}

static bool are_peers(const CallTree *tree, const Request *a, const Request *b)
{
    /* The tree has one copy of each program's path. */
    return (a->operation == b->operation || g_strcmp0(a->operation, b->operation) == 0) &&
           request_program(tree, a) == request_program(tree, b);
}

void selection_keep_peers(Context *context, GArray *selection, RequestId id)
{
    const Requests *requests = context_requests(context);
    guint kept = 0;
    FOR_EACH(RequestId, other, selection)
        if (are_peers(context->tree, requests_get(requests, id), requests_get(requests, *other)))
            g_array_index(selection, RequestId, kept++) = *other;
    g_array_set_size(selection, kept);
}

GArray *selection_of_peers(Context *context, RequestId id)
{
    GArray *peers = selection_new(context, NULL);
    selection_keep_peers(context, peers, id);
    return peers;
}

static const char *address_of(Context *context, const Request *request)
{
    return request->root == NO_ID
               ? channels_end(context_channels(context), request->connection)->local
               : "";
}

void selection_keep_front_door(Context *context, GArray *selection)
{
    const Requests *requests = context_requests(context);
    g_autoptr(GHashTable) backends = g_hash_table_new(g_str_hash, g_str_equal);
    for (RequestId id = 0; id < requests_count(requests); id++)
        if (requests_get(requests, id)->parent != NO_ID)
            g_hash_table_add(backends, (char *)address_of(context, requests_get(requests, id)));
    if (g_hash_table_size(backends) == 0)
        return;
    guint kept = 0;
    FOR_EACH(RequestId, id, selection)
        if (!g_hash_table_contains(backends, address_of(context, requests_get(requests, *id))))
            g_array_index(selection, RequestId, kept++) = *id;
    if (kept > 0)
        g_array_set_size(selection, kept);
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

void selection_sort_slowest_first(Context *context, GArray *selection)
{
    const Requests *requests = context_requests(context);
    g_autofree KeyedId *timed = g_new(KeyedId, selection->len);
    for (guint i = 0; i < selection->len; i++) {
        const RequestId id = g_array_index(selection, RequestId, i);
        timed[i] = (KeyedId){.key = ~request_latency_ns(requests_get(requests, id)), .id = id};
    }
    keyed_ids_sort(timed, selection->len);
    for (guint i = 0; i < selection->len; i++)
        g_array_index(selection, RequestId, i) = timed[i].id;
}

/* The index of the nearest rank. */
static uint32_t percentile(uint32_t count, uint32_t percent)
{
    return (uint32_t)(((uint64_t)count * percent + 99) / 100 - 1);
}

static RequestId find_typical(const Requests *requests, const KeyedId *first, uint32_t count,
                              uint32_t doubtful)
{
    if (doubtful == 0 || doubtful == count)
        return first[percentile(count, 50)].id;
    for (uint32_t quicker = percentile(count - doubtful, 50);; first++)
        if (!requests_get(requests, first->id)->doubts && quicker-- == 0)
            return first->id;
}

/* The keys are latencies. */
static void summarise_latencies(ShapeSummary *summary, const Requests *requests,
                                const KeyedId *first)
{
    const uint32_t count = summary->count;
    summary->typical = find_typical(requests, first, count, summary->doubtful);
    summary->p50_ns = first[percentile(count, 50)].key;
    summary->p90_ns = first[percentile(count, 90)].key;
    summary->p99_ns = first[percentile(count, 99)].key;
    summary->max_ns = first[count - 1].key;
}

static int compare_commonest_first(const void *left, const void *right)
{
    const ShapeSummary *a = left, *b = right;
    return COMPARE(b->count, a->count);
}

/* `groups` has a number for each shape, at most their count, or is NULL for a group of each shape.
 */
static GArray *summarise_groups(Context *context, const GArray *selection, const uint32_t *groups)
{
    const Requests *requests = context_requests(context);
    const Shapes *shapes = context_shapes(context);
    g_autofree KeyedId *ranked = g_new(KeyedId, selection->len);
    g_autofree ShapeSummary *by_group = g_new0(ShapeSummary, shapes_count(shapes) + 1);
    for (guint i = 0; i < selection->len; i++) {
        const RequestId id = g_array_index(selection, RequestId, i);
        const Request *request = requests_get(requests, id);
        const ShapeId shape = shapes_of(shapes, id);
        ranked[i] = (KeyedId){request_latency_ns(request), groups ? groups[shape] : shape, id};
        ShapeSummary *summary = &by_group[ranked[i].group];
        summary->count++;
        summary->doubtful += request->doubts != 0;
        summary->bounds |= request->bounds;
    }
    keyed_ids_sort(ranked, selection->len);
    GArray *summaries = ARRAY_OF(ShapeSummary);
    for (guint start = 0; start < selection->len; start += by_group[ranked[start].group].count) {
        ShapeSummary *summary = &by_group[ranked[start].group];
        summarise_latencies(summary, requests, &ranked[start]);
        summary->shape = shapes_of(shapes, summary->typical);
        g_array_append_vals(summaries, summary, 1);
    }
    g_array_sort(summaries, compare_commonest_first);
    return summaries;
}

GArray *selection_summarise(Context *context, const GArray *selection)
{
    return summarise_groups(context, selection, NULL);
}

GArray *selection_summarise_operations(Context *context, const GArray *selection)
{
    g_autoptr(GArray) by_shape = selection_summarise(context, selection);
    g_autofree uint32_t *groups = g_new0(uint32_t, shapes_count(context_shapes(context)));
    g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FOR_EACH(ShapeSummary, summary, by_shape) {
        const Request *request = requests_get(context_requests(context), summary->typical);
        char *key =
            g_strjoin("\n", request_program(context->tree, request), request->operation, NULL);
        groups[summary->shape] =
            GPOINTER_TO_UINT(g_hash_table_lookup(numbers, key)) ?: g_hash_table_size(numbers) + 1;
        g_hash_table_insert(numbers, key, GUINT_TO_POINTER(groups[summary->shape]));
    }
    return summarise_groups(context, selection, groups);
}
