/* The calls view: a box for each function, and on each arrow the number of calls. */
#include "graphsh/format/label.h"
#include "graphsh/format/words.h"
#include "graphsh/view/network.h"
#include "graphsh/view/view.h"

static uint64_t function_key(const CallTree *tree, InvocationId id, G_GNUC_UNUSED const void *data)
{
    return tree_function_of(tree, id);
}

static BoxId draw_function(Picture *picture, const CallTree *tree, const NetworkNode *node,
                           const GPtrArray *roots)
{
    const TreeFunction *function = tree_function(tree, node->function);
    g_auto(NameParts) parts = label_split(function->brief);
    g_autofree char *scope = parts.scope ? label_shorten(parts.scope) : NULL;
    g_autofree char *method = label_shorten(parts.method);

    g_autoptr(GString) threads = g_string_new(NULL);
    for (uint32_t i = 0; i < MIN(node->thread_count, NETWORK_KEPT); i++)
        g_string_append_printf(threads, "%st%u", i > 0 ? " " : "",
                               tree_thread(tree, node->threads[i])->number);
    if (node->thread_count > NETWORK_KEPT)
        g_string_append(threads, " …");
    /* No arrow leads to a root, so its marks are written in the box. */
    for (guint i = 0; i < roots->len; i++)
        picture_append_marks(picture, threads, ((const NetworkCall *)roots->pdata[i])->marks,
                             node->invocations);
    g_autoptr(GString) tooltip = g_string_new(function->name);
    g_string_append_printf(tooltip, "\n%u invocation%s%s%s", node->invocations,
                           plural(node->invocations), *function->module ? " in " : "",
                           function->module);
    label_append_origin(tooltip, function, NULL);

    TreeThreadId thread = node->thread_count == 1 ? node->threads[0] : NO_ID;
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    network_add_node_weight(node, lines);
    json_t *more = json_pack("{s:I}", "invocation", (json_int_t)node->first);
    return picture_add_box(picture, &(PictureBox){scope, method, threads->str, tooltip->str, lines,
                                                  .thread = thread, .more = more});
}

static void draw_count(Picture *picture, G_GNUC_UNUSED const CallTree *tree, PictureArrow arrow,
                       const GPtrArray *calls)
{
    const NetworkCall *call = calls->pdata[0]; /* the only one, as a node is one function */
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    GString *line = g_string_new(NULL);
    g_string_printf(line, "%u", call->count);
    picture_append_marks(picture, line, call->marks, call->count);
    network_add_call_weight(call, line);
    g_ptr_array_add(lines, g_string_free(line, false));
    arrow.lines = lines;
    picture_add_arrow(picture, &arrow);
}

void view_draw_calls(Picture *picture, const Graph *graph, const Weights *weights)
{
    static const NetworkStyle style = {"functions", function_key, draw_function, draw_count};
    network_draw(picture, graph, weights, &style, NULL);
}
