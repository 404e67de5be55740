#include "graphsh/commands/static_topology.h"

#include "graphsh/commands/render.h"
#include "graphsh/shell/table.h"
#include "graphsh/view/static_topology_view.h"

typedef struct {
    const StaticGraph *graph;
    const GArray *nodes;
    bool has_traces;
    GPtrArray *texts;
} NodeRows;

static const StaticNode *node_at(const NodeRows *rows, size_t index)
{
    return &g_array_index(rows->nodes, StaticNode, index);
}

static json_t *describe_node(const NodeRows *rows, const StaticNode *node)
{
    json_t *creators = json_array(), *sends = json_array();
    FOR_EACH(const guint, creator, node->creators)
        json_array_append_new(creators, json_string(node_at(rows, *creator)->name));
    FOR_EACH(const ReachSite, send, node->sends) {
        g_autofree char *text = static_nodes_describe_send(rows->graph, send);
        json_array_append_new(sends, json_string(text));
    }
    g_autofree char *condition = node->made ? statement_spell_condition(node->made) : NULL;
    return json_pack("{s:s, s:s?, s:b, s:s, s:b, s:s?, s:o, s:o, s:I, s:o}", "name", node->name,
                     "routine",
                     node->routine == NO_ID ? NULL : static_graph_name(rows->graph, node->routine),
                     "is_process", node->is_process, "instances", node->instances, "proved",
                     static_node_is_proved(node), "condition", condition, "creators", creators,
                     "sends", sends, "pointer_sends", (json_int_t)node->pointer_sends, "ran",
                     rows->has_traces ? json_boolean(node->ran) : json_null());
}

static void fill_node(const void *data, size_t row, Cell *cells)
{
    const NodeRows *rows = data;
    const StaticNode *node = node_at(rows, row);
    const guint creators = node->creators->len;
    const StaticNode *creator =
        creators ? node_at(rows, g_array_index(node->creators, guint, 0)) : NULL;
    cells[0] = TEXT_CELL(node->name);
    cells[1] = TEXT_CELL(static_node_brief_count(node));
    cells[2] = node->routine == NO_ID ? NULL_CELL : INTEGER_CELL(node->sends->len);
    if (node->pointer_sends)
        cells[2].shown = table_keep(rows->texts, g_strdup_printf("%u+?", node->sends->len));
    cells[3] =
        !creator
            ? NULL_CELL
            : TEXT_CELL(table_keep(rows->texts,
                                   g_strdup_printf(creators > 1 ? "%s and %u more" : "%s",
                                                   static_graph_name(rows->graph, creator->routine),
                                                   creators - 1)));
    cells[4] = TEXT_CELL(node->ran ? "ran" : "never ran");
}

bool static_topology_run(Shell *shell, const char *picture, GError **error)
{
    const StaticGraph *graph = static_graph_of(shell_context(shell), error);
    g_autoptr(GArray) nodes = graph ? static_nodes_find(graph, error) : NULL;
    if (!nodes)
        return false;
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    const NodeRows rows = {graph, nodes, tree_trace_count(shell_tree(shell)) > 0, texts};
    json_auto_t *view = picture ? static_topology_view_build(graph, nodes, rows.has_traces) : NULL;
    if (view && !render_view(view, picture, error))
        return false;
    if (text_wants_json()) {
        json_t *list = json_array();
        FOR_EACH(const StaticNode, node, nodes)
            json_array_append_new(list, describe_node(&rows, node));
        table_print_json(text_format() == FORMAT_CSV ? list : json_pack("{s:o}", "nodes", list));
    } else {
        table_print(&(Table){{{"node", 0},
                              {"at most", COLUMN_NUMERIC},
                              {"send sites", COLUMN_NUMERIC},
                              {"creator", 0},
                              {rows.has_traces ? "trace" : NULL, 0}},
                             nodes->len,
                             fill_node,
                             &rows,
                             NULL});
    }
    g_autoptr(GPtrArray) notes = static_nodes_explain(graph, nodes);
    for (guint i = 0; i < notes->len; i++)
        text_note("%s", (const char *)notes->pdata[i]);
    return true;
}
