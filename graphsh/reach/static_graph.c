#include "graphsh/reach/static_graph.h"

#include "common/fail.h"

#include <inttypes.h>

struct StaticGraph {
    const Scan *scan;
    const CallTree *tree;
    TreeFunctionId *traced; /* by ScanFunctionId, or NO_ID */
    SeenCalls seen;
};

static void find_traced(StaticGraph *graph)
{
    const Scan *scan = graph->scan;
    for (TreeFunctionId id = 0; id < tree_summary(graph->tree)->functions; id++) {
        const TreeFunction *function = tree_function(graph->tree, id);
        for (uint32_t i = 0; function->address && i < scan->modules->len; i++) {
            const ScanModule *module = scan_module(scan, i);
            const ScanFunctionId found = g_str_equal(module->build_id, function->build_id) &&
                                                 g_str_equal(module->name, function->module)
                                             ? scan_find_function(scan, i, function->address)
                                             : NO_ID;
            if (found != NO_ID && function->source != NAMED_BY_HEDDLE)
                graph->traced[found] = id;
        }
    }
}

static void *static_graph_new(Context *context)
{
    const Scan *scan = tree_scan(context->tree);
    StaticGraph *graph = g_new(StaticGraph, 1);
    *graph = (StaticGraph){scan, context->tree, no_ids_new(scan->functions->len),
                           seen_calls_find(scan, context->tree)};
    find_traced(graph);
    return graph;
}

static void static_graph_free(void *data)
{
    StaticGraph *graph = data;
    seen_calls_clear(&graph->seen);
    g_free(graph->traced);
    g_free(graph);
}

const StaticGraph *static_graph_of(Context *context, GError **error)
{
    static const Analysis analysis = {"matching the scan", static_graph_new, static_graph_free};
    if (tree_scan(context->tree))
        return context_get(context, &analysis);
    fail(error, "no scan is loaded; make one with `heddle scan PROGRAM`, and give it to graphsh");
    return NULL;
}

const Scan *static_graph_scan(const StaticGraph *graph)
{
    return graph->scan;
}

const SeenCalls *static_graph_seen(const StaticGraph *graph)
{
    return &graph->seen;
}

const char *static_graph_name(const StaticGraph *graph, ScanFunctionId function)
{
    const TreeFunctionId traced = graph->traced[function];
    return traced != NO_ID && function_has_name(tree_function(graph->tree, traced))
               ? tree_function(graph->tree, traced)->name
               : scan_function(graph->scan, function)->name;
}

char *static_graph_place(const StaticGraph *graph, ScanFunctionId function, uint64_t address)
{
    const uint64_t start = scan_function(graph->scan, function)->address;
    return g_strdup_printf("%s%c0x%" PRIx64, static_graph_name(graph, function),
                           address < start ? '-' : '+',
                           address < start ? start - address : address - start);
}

GArray *static_graph_match(const StaticGraph *graph, const char *text, GError **error)
{
    g_autoptr(Pattern) pattern = pattern_parse_for_functions(text, error);
    if (!pattern)
        return NULL;
    g_autoptr(GArray) matches = ARRAY_OF(ScanFunctionId);
    for (ScanFunctionId id = 0; id < graph->scan->functions->len; id++) {
        const ScanFunction *function = scan_function(graph->scan, id);
        const char *module = scan_module(graph->scan, function->module)->name;
        if (pattern_matches_function(pattern, function->name, module) ||
            (graph->traced[id] != NO_ID &&
             pattern_matches_function(pattern, tree_function(graph->tree, graph->traced[id])->name,
                                      module)))
            g_array_append_val(matches, id);
    }
    if (matches->len > 0)
        return g_steal_pointer(&matches);
    fail(error, "no function of the scan matches %s; one that was inlined is a part of its callers",
         text);
    return NULL;
}
