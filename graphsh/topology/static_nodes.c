#include "graphsh/topology/static_nodes.h"

#include "common/fail.h"
#include "graphsh/model/bitset.h"

#include <math.h>

static void clear_node(void *data)
{
    StaticNode *node = data;
    g_free(node->name);
    g_free(node->instances);
    g_array_unref(node->creators);
    g_array_unref(node->sends);
    g_clear_pointer(&node->made, statement_free);
}

static StaticNode *node_at(const GArray *nodes, guint index)
{
    return &g_array_index(nodes, StaticNode, index);
}

static bool makes_task(Role role)
{
    return role == ROLE_THREAD_CREATE || role == ROLE_FORK || role == ROLE_SPAWN;
}

static GArray *only(ScanFunctionId function)
{
    return g_array_append_val(ARRAY_OF(ScanFunctionId), function);
}

/* What may run other than by direct calls from main: constructors, handlers and callbacks. A
 * start routine is among them only if its address has some other use too. */
static Paths *find_open_paths(const StaticGraph *graph)
{
    const Scan *scan = static_graph_scan(graph);
    g_autoptr(GArray) roots = ARRAY_OF(ScanFunctionId);
    for (ScanFunctionId id = 0; id < scan->functions->len; id++) {
        const uint32_t flags = scan_function(scan, id)->flags;
        if (flags & SCAN_ADDRESS_ESCAPES && !(flags & SCAN_SYSTEM))
            g_array_append_val(roots, id);
    }
    return paths_find(graph, roots, true);
}

static void add_node(GArray *nodes, const StaticGraph *graph, ScanCallId site, bool is_open)
{
    const Scan *scan = static_graph_scan(graph);
    const ScanCall *call = scan_call(scan, site);
    const bool is_process = scan_call_role(scan, call) != ROLE_THREAD_CREATE;
    g_autofree char *place = static_graph_place(graph, call->caller, call->address);
    const char *what = is_process              ? scan_boundary(scan, call->boundary)->name
                       : call->passed == NO_ID ? "thread"
                                               : static_graph_name(graph, call->passed);
    const StaticNode node = {g_strconcat(what, " from ", place, NULL),
                             site,
                             call->passed,
                             is_process,
                             ARRAY_OF(guint),
                             .is_open = is_open,
                             .sends = ARRAY_OF(ReachSite)};
    g_array_append_val(nodes, node);
}

static void add_nodes(GArray *nodes, const StaticGraph *graph, const Paths *from_main)
{
    const Scan *scan = static_graph_scan(graph);
    g_autoptr(Paths) open = find_open_paths(graph);
    g_autoptr(GArray) functions = g_array_copy(from_main->reached);
    FOR_EACH(const ScanFunctionId, id, open->reached)
        if (from_main->arrivals[*id].way == WAY_NONE && open->arrivals[*id].way < WAY_ANY_POINTER)
            g_array_append_val(functions, *id);
    FOR_EACH(const ScanFunctionId, id, functions) {
        const ScanFunction *function = scan_function(scan, *id);
        for (uint32_t i = 0; i < function->call_count; i++)
            if (makes_task(scan_call_role(scan, scan_call(scan, function->first_call + i))))
                add_node(nodes, graph, function->first_call + i,
                         open->arrivals[*id].way < WAY_ANY_POINTER);
    }
}

static StaticNode *pointer_node(GArray *nodes, const char *boundary, Role role)
{
    g_autofree char *name = g_strconcat(boundary, " from a pointer", NULL);
    FOR_EACH(StaticNode, node, nodes)
        if (g_str_equal(node->name, name))
            return node;
    const StaticNode node = {g_steal_pointer(&name),
                             NO_ID,
                             NO_ID,
                             role != ROLE_THREAD_CREATE,
                             ARRAY_OF(guint),
                             .is_open = true,
                             .instances = g_strdup("?"),
                             .sends = ARRAY_OF(ReachSite)};
    return node_at(g_array_append_val(nodes, node), nodes->len - 1);
}

/* A trace also shows the pointers that came from dlsym. */
static void add_pointer_nodes(GArray *nodes, const StaticGraph *graph)
{
    const Scan *scan = static_graph_scan(graph);
    FOR_EACH(const ScanFunction, function, scan->functions) {
        if (function->boundary == NO_ID || !(function->flags & SCAN_ADDRESS_TAKEN))
            continue;
        const ScanBoundary *boundary = scan_boundary(scan, function->boundary);
        if (makes_task(boundary->role))
            pointer_node(nodes, boundary->name, boundary->role);
    }
    FOR_EACH(const SeenEdge, edge, static_graph_seen(graph)->edges)
        if (edge->boundary && makes_task(edge->boundary->role) && edge->site != NO_ID &&
            scan_call_is_unresolved(scan_call(scan, edge->site)))
            pointer_node(nodes, edge->callee_name, edge->boundary->role)->ran = true;
}

static void follow_routine(GArray *nodes, const StaticGraph *graph, guint index)
{
    StaticNode *own = node_at(nodes, index);
    g_autoptr(GArray) roots = only(own->routine);
    g_autoptr(Reach) reach = reach_find(graph, roots, false);
    FOR_EACH(const ReachSite, site, reach->sites) {
        if (site->role == ROLE_SEND && (site->how == REACH_SEEN || site->way < WAY_ANY_POINTER))
            g_array_append_val(own->sends, *site);
        else if (site->role == ROLE_SEND)
            own->pointer_sends++;
    }
    FOR_EACH(StaticNode, node, nodes)
        if (node->site != NO_ID &&
            reach->paths->arrivals[scan_call(static_graph_scan(graph), node->site)->caller].way <
                WAY_ANY_POINTER)
            g_array_append_val(node->creators, index);
}

/* The nodes before it have been counted. */
static void count_instances(GArray *nodes, const StaticGraph *graph, StaticNode *node,
                            const Paths *from_main)
{
    const Scan *scan = static_graph_scan(graph);
    const StaticNode *creator =
        node->creators->len == 1 ? node_at(nodes, g_array_index(node->creators, guint, 0)) : NULL;
    const bool has_one_maker = creator && g_strcmp0(creator->instances, "1") == 0;
    node->made_in = has_one_maker ? creator->routine : scan->main;
    if (from_main->arrivals[scan_call(scan, node->site)->caller].way != WAY_DIRECT) {
        node->is_open = true;
        node->instances = g_strdup("?");
        return;
    }
    node->made = statement_for_site(graph, node->made_in, node->site, !has_one_maker);
    node->instances = g_strconcat(node->made->formula, node->is_open ? "+?" : "", NULL);
}

/* After an attach, a thread is known only by its routine. */
static void mark_seen(GArray *nodes, const StaticGraph *graph)
{
    const Scan *scan = static_graph_scan(graph);
    const SeenCalls *seen = static_graph_seen(graph);
    g_autoptr(Bitset) sites = bitset_new(scan->calls->len);
    g_autoptr(Bitset) unexplained = bitset_new(scan->functions->len);
    FOR_EACH(const SeenEdge, edge, seen->edges)
        if (edge->boundary && edge->site != NO_ID)
            bitset_add(sites, edge->site);
    FOR_EACH(const SeenFrame, frame, seen->frames)
        if (frame->function != NO_ID)
            bitset_add(unexplained, frame->function);
    FOR_EACH(StaticNode, node, nodes) {
        node->ran = node->site == NO_ID ? seen->edges->len > 0 : bitset_has(sites, node->site);
        if (node->ran && node->routine != NO_ID)
            bitset_remove(unexplained, node->routine);
    }
    FOR_EACH(StaticNode, node, nodes)
        node->ran |= node->routine != NO_ID && bitset_has(unexplained, node->routine);
}

GArray *static_nodes_find(const StaticGraph *graph, GError **error)
{
    const Scan *scan = static_graph_scan(graph);
    if (scan->main == NO_ID) {
        fail(error,
             "the scan found no main in %s, so there is no topology; `reach` lists the "
             "threads that a function can make",
             scan_module(scan, 0)->name);
        return NULL;
    }
    GArray *nodes = ARRAY_OF(StaticNode);
    g_array_set_clear_func(nodes, clear_node);
    const StaticNode first = {g_strdup(scan_module(scan, 0)->name),
                              NO_ID,
                              scan->main,
                              .creators = ARRAY_OF(guint),
                              .instances = g_strdup("1"),
                              .sends = ARRAY_OF(ReachSite)};
    g_array_append_val(nodes, first);
    g_autoptr(GArray) roots = only(scan->main);
    g_autoptr(Paths) from_main = paths_find(graph, roots, true);
    add_nodes(nodes, graph, from_main);
    for (guint i = 0; i < nodes->len; i++)
        if (node_at(nodes, i)->routine != NO_ID)
            follow_routine(nodes, graph, i);
    for (guint i = 1; i < nodes->len; i++)
        count_instances(nodes, graph, node_at(nodes, i), from_main);
    mark_seen(nodes, graph);
    add_pointer_nodes(nodes, graph);
    return nodes;
}

static void explain_formula(GPtrArray *notes, const StaticGraph *graph, const StaticNode *node)
{
    if (static_node_brief_count(node) != node->instances)
        g_ptr_array_add(notes, g_strdup_printf("For %s, n is %s.", node->name, node->instances));
    FOR_EACH(const StatementVariable, variable, node->made->variables)
        g_ptr_array_add(
            notes, g_strdup_printf("For %s, %s%s%s is %s.", node->name, variable->name,
                                   variable->place ? "" : " of ",
                                   variable->place ? "" : static_graph_name(graph, node->made_in),
                                   variable->meaning));
    if (isfinite(node->made->variable_limit))
        g_ptr_array_add(
            notes, g_strdup_printf("For %s, the bound holds while its variables are at most %.0f.",
                                   node->name, node->made->variable_limit));
}

GPtrArray *static_nodes_explain(const StaticGraph *graph, const GArray *nodes)
{
    GPtrArray *notes = g_ptr_array_new_with_free_func(g_free);
    bool has_open = false, has_process = false;
    FOR_EACH(const StaticNode, node, nodes) {
        has_open |= node->is_open;
        has_process |= node->is_process;
        if (node->made)
            explain_formula(notes, graph, node);
    }
    if (has_open)
        g_ptr_array_add(
            notes,
            g_strdup("? stands for any number more, which calls through a pointer may make."));
    if (has_process)
        g_ptr_array_add(notes, g_strdup("Counts are for one process. A forked child runs its "
                                        "parent's code, and may make as many again."));
    return notes;
}

char *static_nodes_describe_send(const StaticGraph *graph, const ReachSite *send)
{
    const ScanCall *call = scan_call(static_graph_scan(graph), send->call);
    g_autofree char *place = static_graph_place(graph, call->caller, call->address);
    return g_strconcat(send->boundary + strspn(send->boundary, ":"), " at ", place, NULL);
}
