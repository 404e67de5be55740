#include "graphsh/reach/reach.h"

const char *reach_how_word(ReachHow how)
{
    static const char *const words[REACH_HOWS] = {"seen", "direct", "indirect"};
    return words[how];
}

const char *reach_way_words(Way way)
{
    static const char *const words[] = {NULL, "known pointer", "virtual call", "any pointer", NULL};
    return words[way];
}

/* Marks the edges that a trace has beneath the functions in `is_root`. The routine of a thread that
 * is started there becomes one of those; it returns whether any did. */
static bool mark_edges(const StaticGraph *graph, bool *is_root, bool enters_threads, bool *marked)
{
    const Scan *scan = static_graph_scan(graph);
    const SeenCalls *seen = static_graph_seen(graph);
    g_autofree bool *is_beneath = g_new(bool, seen->frames->len + 1);
    bool has_new_root = false;
    for (FrameId id = 0; id < seen->frames->len; id++) {
        const SeenFrame *frame = &g_array_index(seen->frames, SeenFrame, id);
        const SeenEdge *edge =
            frame->edge == NO_ID ? NULL : &g_array_index(seen->edges, SeenEdge, frame->edge);
        const ScanCall *site = edge && edge->site != NO_ID ? scan_call(scan, edge->site) : NULL;
        const bool is_called = (frame->parent != NO_ID && is_beneath[frame->parent]) ||
                               (site && is_root[site->caller]);
        is_beneath[id] = is_called || (frame->function != NO_ID && is_root[frame->function]);
        if (!is_called || !site)
            continue;
        marked[frame->edge] = true;
        if (enters_threads && site->passed != NO_ID && !is_root[site->passed] &&
            scan_call_role(scan, site) == ROLE_THREAD_CREATE)
            has_new_root = is_root[site->passed] = true;
    }
    return has_new_root;
}

static void add_seen(Reach *reach, const StaticGraph *graph, const GArray *roots,
                     bool enters_threads, bool *is_listed)
{
    const Scan *scan = static_graph_scan(graph);
    const GArray *edges = static_graph_seen(graph)->edges;
    g_autofree bool *is_root = g_new0(bool, scan->functions->len + 1);
    g_autofree bool *marked = g_new0(bool, edges->len + 1);
    FOR_EACH(const ScanFunctionId, root, roots)
        is_root[*root] = true;
    while (mark_edges(graph, is_root, enters_threads, marked))
        continue;
    for (guint i = 0; i < edges->len; i++) {
        const SeenEdge *edge = &g_array_index(edges, SeenEdge, i);
        if (!marked[i] || !edge->boundary || is_listed[edge->site])
            continue;
        const ScanCall *call = scan_call(scan, edge->site);
        is_listed[edge->site] = call->boundary != NO_ID;
        g_array_append_val(
            reach->sites,
            ((ReachSite){edge->site, edge->callee_name, edge->boundary->role,
                         edge->boundary->groups, REACH_SEEN,
                         reach->paths->arrivals[call->caller].way, scan_call_is_unresolved(call)}));
    }
}

static void add_unseen(Reach *reach, ScanCallId call, const ScanBoundary *boundary, Way way,
                       bool is_by_pointer)
{
    g_array_append_val(
        reach->sites,
        ((ReachSite){call, boundary->name, boundary->role, boundary->groups,
                     way == WAY_DIRECT ? REACH_DIRECT : REACH_INDIRECT, way, is_by_pointer}));
}

Reach *reach_find(const StaticGraph *graph, const GArray *roots, bool enters_threads)
{
    const Scan *scan = static_graph_scan(graph);
    Reach *reach = g_new(Reach, 1);
    *reach = (Reach){paths_find(graph, roots, enters_threads), ARRAY_OF(ReachSite)};
    const Paths *paths = reach->paths;
    g_autofree bool *is_listed = g_new0(bool, scan->calls->len + 1);
    add_seen(reach, graph, roots, enters_threads, is_listed);
    FOR_EACH(const ScanFunctionId, id, paths->reached) {
        const ScanFunction *function = scan_function(scan, *id);
        for (ScanCallId call = function->first_call;
             call - function->first_call < function->call_count; call++)
            if (scan_call(scan, call)->boundary != NO_ID && !is_listed[call])
                add_unseen(reach, call, scan_boundary(scan, scan_call(scan, call)->boundary),
                           paths->arrivals[*id].way, false);
    }
    FOR_EACH(const ScanFunction, function, scan->functions)
        if (paths->first_unresolved != NO_ID && function->boundary != NO_ID &&
            function->flags & SCAN_ADDRESS_TAKEN)
            add_unseen(reach, paths->first_unresolved, scan_boundary(scan, function->boundary),
                       WAY_ANY_POINTER, true);
    return reach;
}

void reach_free(Reach *reach)
{
    paths_free(reach->paths);
    g_array_unref(reach->sites);
    g_free(reach);
}
