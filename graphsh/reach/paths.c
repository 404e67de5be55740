#include "graphsh/reach/paths.h"

#include "common/order.h"

typedef struct {
    ScanFunctionId function;
    Arrival arrival;
} PathOffer;

typedef struct {
    const Scan *scan;
    Paths *paths;
    bool enters_threads;
    GArray *offers[WAY_NONE];
    GArray *seen;       /* SeenEdge, by call */
    bool *sets_offered; /* of virtual calls */
} PathSearch;

static void offer(PathSearch *search, ScanCallId call, ScanFunctionId function, Way step)
{
    const Scan *scan = search->scan;
    const ScanFunctionId caller = scan_call(scan, call)->caller;
    if (search->paths->arrivals[function].way != WAY_NONE ||
        (scan_function(scan, function)->flags & ~scan_function(scan, caller)->flags & SCAN_SYSTEM))
        return;
    const uint8_t way = MAX((uint8_t)step, search->paths->arrivals[caller].way);
    g_array_append_val(search->offers[way], ((PathOffer){function, {call, way, (uint8_t)step}}));
}

static void offer_any(PathSearch *search, ScanCallId call)
{
    Paths *paths = search->paths;
    paths->unresolved +=
        paths->arrivals[scan_call(search->scan, call)->caller].way < WAY_ANY_POINTER;
    if (paths->first_unresolved != NO_ID)
        return;
    paths->first_unresolved = call;
    for (ScanFunctionId id = 0; id < search->scan->functions->len; id++)
        if (scan_function(search->scan, id)->flags & SCAN_ADDRESS_TAKEN)
            offer(search, call, id, WAY_ANY_POINTER);
}

static void offer_seen(PathSearch *search, ScanCallId call)
{
    const SeenEdge *edges = (const SeenEdge *)search->seen->data;
    const uint32_t count = search->seen->len;
    for (uint32_t i = BISECT(at, 0, count, edges[at].call < call);
         i < count && edges[i].call == call; i++)
        offer(search, call, edges[i].callee, WAY_KNOWN);
}

static void follow_call(PathSearch *search, ScanCallId id)
{
    const Scan *scan = search->scan;
    const ScanCall *call = scan_call(scan, id);
    const ScanTargets targets = scan_targets(scan, call);
    const bool is_virtual = call->kind == SCAN_CALL_VIRTUAL;
    bool calls_back = false;
    for (uint32_t i = 0; i < targets.count && !search->sets_offered[call->targets]; i++) {
        offer(search, id, targets.ids[i], is_virtual ? WAY_VIRTUAL : WAY_DIRECT);
        calls_back |= !is_virtual && scan_function(scan, targets.ids[i])->flags & SCAN_CALLS_BACK;
    }
    search->sets_offered[call->targets] = is_virtual;
    offer_seen(search, id);
    const bool starts = scan_call_role(scan, call) == ROLE_THREAD_CREATE;
    if (starts && !search->enters_threads)
        return;
    if (call->passed != NO_ID)
        offer(search, id, call->passed, starts ? WAY_DIRECT : WAY_KNOWN);
    if (scan_call_is_unresolved(call) || ((starts || calls_back) && call->passed == NO_ID))
        offer_any(search, id);
}

static void take_offers(PathSearch *search, const GArray *offers)
{
    for (guint i = 0; i < offers->len; i++) {
        const PathOffer taken = g_array_index(offers, PathOffer, i);
        if (search->paths->arrivals[taken.function].way != WAY_NONE)
            continue;
        search->paths->arrivals[taken.function] = taken.arrival;
        g_array_append_val(search->paths->reached, taken.function);
        const ScanFunction *function = scan_function(search->scan, taken.function);
        for (uint32_t j = 0; j < function->call_count; j++)
            follow_call(search, function->first_call + j);
    }
}

static int compare_edges(const void *left, const void *right)
{
    return COMPARE(((const SeenEdge *)left)->call, ((const SeenEdge *)right)->call);
}

Paths *paths_find(const StaticGraph *graph, const GArray *roots, bool enters_threads)
{
    const Scan *scan = static_graph_scan(graph);
    Paths *paths = g_new(Paths, 1);
    *paths = (Paths){g_new(Arrival, scan->functions->len + 1), ARRAY_OF(ScanFunctionId), 0, NO_ID};
    for (ScanFunctionId id = 0; id < scan->functions->len; id++)
        paths->arrivals[id] = (Arrival){NO_ID, WAY_NONE, WAY_NONE};
    g_autoptr(GArray) seen = ARRAY_OF(SeenEdge);
    FOR_EACH(const SeenEdge, edge, static_graph_seen(graph)->edges)
        if (edge->call != NO_ID && edge->callee != NO_ID)
            g_array_append_val(seen, *edge);
    g_array_sort(seen, compare_edges);
    g_autofree bool *sets_offered = g_new0(bool, scan->target_sets->len + 1);
    PathSearch search = {scan, paths, enters_threads, .seen = seen, .sets_offered = sets_offered};
    for (Way way = 0; way < WAY_NONE; way++)
        search.offers[way] = ARRAY_OF(PathOffer);
    FOR_EACH(const ScanFunctionId, root, roots)
        g_array_append_val(search.offers[WAY_DIRECT], ((PathOffer){*root, {.call = NO_ID}}));
    for (Way way = 0; way < WAY_NONE; way++) {
        take_offers(&search, search.offers[way]);
        g_array_unref(search.offers[way]);
    }
    return paths;
}

void paths_free(Paths *paths)
{
    g_free(paths->arrivals);
    g_array_unref(paths->reached);
    g_free(paths);
}

GArray *paths_to(const Paths *paths, const Scan *scan, ScanFunctionId function)
{
    GArray *path = g_array_append_val(ARRAY_OF(ScanFunctionId), function);
    while (paths->arrivals[function].call != NO_ID) {
        function = scan_call(scan, paths->arrivals[function].call)->caller;
        g_array_prepend_val(path, function);
    }
    return path;
}
