/* The classes view: a box for each class and thread, and methods on the arrows, numbered in
 * sequence order. A function with no scope is a class of its own. */
#include "graphsh/format/label.h"
#include "graphsh/view/network.h"
#include "graphsh/view/view.h"

enum { MAX_METHOD_LINES = 12 };

static char *class_name(const CallTree *tree, TreeFunctionId function)
{
    g_auto(NameParts) parts = label_split(tree_function(tree, function)->name);
    return g_strdup(parts.scope ? parts.scope : parts.method);
}

static uint32_t *number_classes(const CallTree *tree)
{
    uint32_t count = tree_summary(tree)->functions;
    uint32_t *class_of = g_new(uint32_t, count);
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (TreeFunctionId function = 0; function < count; function++) {
        char *name = class_name(tree, function);
        const uint32_t *earlier = g_hash_table_lookup(known, name);
        class_of[function] = earlier ? *earlier : function;
        g_hash_table_insert(known, name, &class_of[function]);
    }
    return class_of;
}

static uint64_t class_key(const CallTree *tree, InvocationId id, const void *class_of)
{
    uint64_t class = ((const uint32_t *)class_of)[tree_function_of(tree, id)];
    return class << 32 | tree_thread_of(tree, id);
}

/* "4, 9: lock", or past the numbers that are kept, "4, 9, 12, …: lock (40 calls)". */
static char *method_line(Picture *picture, const CallTree *tree, const NetworkCall *call)
{
    GString *line = g_string_new(NULL);
    for (uint32_t i = 0; i < MIN(call->count, NETWORK_KEPT); i++)
        g_string_append_printf(line, "%s%u", i > 0 ? ", " : "", call->numbers[i]);
    g_auto(NameParts) parts = label_split(tree_function(tree, call->function)->name);
    g_autofree char *method = label_shorten(parts.method);
    const char *bare = g_str_has_prefix(method, "::") ? method + strlen("::") : method;
    if (call->count > NETWORK_KEPT)
        g_string_append_printf(line, ", …: %s (%u calls)", bare, call->count);
    else
        g_string_append_printf(line, ": %s", bare);
    picture_append_marks(picture, line, call->marks, call->count);
    network_add_call_weight(call, line);
    return g_string_free(line, false);
}

static GPtrArray *method_lines(Picture *picture, const CallTree *tree, const GPtrArray *calls)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < MIN(calls->len, MAX_METHOD_LINES); i++)
        g_ptr_array_add(lines, method_line(picture, tree, calls->pdata[i]));
    if (calls->len > MAX_METHOD_LINES)
        g_ptr_array_add(lines, g_strdup_printf("+%u more", calls->len - MAX_METHOD_LINES));
    return lines;
}

/* No arrow leads to a root, so its method is written in the box. */
static BoxId draw_class(Picture *picture, const CallTree *tree, const NetworkNode *node,
                        const GPtrArray *roots)
{
    g_autofree char *name = class_name(tree, node->function);
    g_autofree char *label = label_shorten(name);
    g_autofree char *thread = g_strdup_printf("t%u", tree_thread(tree, node->threads[0])->number);
    g_autoptr(GPtrArray) lines = method_lines(picture, tree, roots);
    network_add_node_weight(node, lines);
    json_t *more = json_pack("{s:I}", "invocation", (json_int_t)node->first);
    return picture_add_box(picture, &(PictureBox){.label = label,
                                                  .detail = thread,
                                                  .tooltip = name,
                                                  .lines = lines,
                                                  .thread = node->threads[0],
                                                  .more = more});
}

static void draw_methods(Picture *picture, const CallTree *tree, PictureArrow arrow,
                         const GPtrArray *calls)
{
    g_autoptr(GPtrArray) lines = method_lines(picture, tree, calls);
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < calls->len; i++) {
        const NetworkCall *call = calls->pdata[i];
        g_string_append_printf(names, "%s%u: %s", i > 0 ? "\n" : "", call->numbers[0],
                               tree_function(tree, call->function)->name);
        label_append_origin(names, tree_function(tree, call->function),
                            tree_site(tree, call->site));
    }
    arrow.lines = lines;
    arrow.tooltip = names->str;
    picture_add_arrow(picture, &arrow);
}

void view_draw_classes(Picture *picture, const Graph *graph, const Weights *weights)
{
    static const NetworkStyle style = {"pairs of class and thread", class_key, draw_class,
                                       draw_methods};
    g_autofree uint32_t *class_of = number_classes(graph->tree);
    network_draw(picture, graph, weights, &style, class_of);
}
