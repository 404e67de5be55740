/* Reads any bytes as what a scan's file unpacks to, and asks what the analyses ask of it. */
#include "trace/scan_file.h"
#include "graphsh/topology/static_nodes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Scan *scan = scan_file_has_magic(data, size) ? scan_file_read(data, size, NULL)
                                                 : scan_file_read_content(data, size, NULL);
    if (!scan)
        return 0;
    g_autoptr(CallTree) tree = tree_new();
    tree_take_scan(tree, scan);
    Context context = context_new(tree);
    const StaticGraph *graph = static_graph_of(&context, NULL);
    g_autoptr(GArray) roots = static_graph_match(graph, "*a*", NULL);
    if (roots) {
        reach_free(reach_find(graph, roots, true));
        g_autoptr(CostTable) cost_table = cost_table_for_metric(graph, "instructions", NULL, NULL);
        g_autoptr(Bounds) bounds = bounds_new(graph, cost_table);
        statement_free(
            statement_new(bounds, (const ScanFunctionId *)roots->data, roots->len, NULL, NULL));
    }
    GArray *nodes = static_nodes_find(graph, NULL);
    g_clear_pointer(&nodes, g_array_unref);
    context_clear(&context);
    return 0;
}
