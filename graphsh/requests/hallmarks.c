#include "graphsh/requests/hallmarks.h"

#include "graphsh/requests/stints.h"

/* Each once, callers first. Waits are no part of a shape, nor is what came before the read. */
static GArray *list_functions(const CallTree *tree, const Requests *requests, RequestId id)
{
    GArray *functions = g_array_new(false, false, sizeof(TreeFunctionId));
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) path = g_array_new(false, false, sizeof(TreeFunctionId));
    g_auto(Journey) journey = requests_journey(requests, id);
    for (guint i = 0; i < journey.calls->len; i++) {
        InvocationId at = g_array_index(journey.calls, InvocationId, i);
        if (requests_of(requests, at) != id || at < requests_get(requests, id)->first_read ||
            role_is_wait(tree_role_of(tree, at)))
            continue;
        g_array_set_size(path, 0);
        for (; at != NO_ID && g_hash_table_add(visited, GUINT_TO_POINTER(at));
             at = tree_parent_of(tree, at))
            g_array_append_vals(path, &(TreeFunctionId){tree_function_of(tree, at)}, 1);
        for (guint depth = path->len; depth-- > 0;) {
            const TreeFunctionId function = g_array_index(path, TreeFunctionId, depth);
            if (function_has_name(tree_function(tree, function)) &&
                g_hash_table_add(listed, GUINT_TO_POINTER(function)))
                g_array_append_val(functions, function);
        }
    }
    return functions;
}

TreeFunctionId *hallmarks_find(const CallTree *tree, const Requests *requests)
{
    const uint32_t shapes = requests_shape_count(requests);
    g_autoptr(GPtrArray) lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autofree uint32_t *sharers = g_new0(uint32_t, tree_summary(tree)->functions);
    for (ShapeId id = 0; id < shapes; id++) {
        const RequestShape *shape = requests_shape(requests, id);
        GArray *functions = list_functions(tree, requests, shape->typical);
        g_ptr_array_add(lists, functions);
        for (guint i = 0; i < functions->len; i++)
            sharers[g_array_index(functions, TreeFunctionId, i)] += shape->count;
    }
    TreeFunctionId *hallmarks = g_new(TreeFunctionId, shapes);
    for (ShapeId id = 0; id < shapes; id++) {
        const GArray *functions = lists->pdata[id];
        uint32_t fewest = requests_count(requests);
        hallmarks[id] = NO_ID;
        for (guint i = 0; i < functions->len; i++) {
            const TreeFunctionId function = g_array_index(functions, TreeFunctionId, i);
            if (sharers[function] < fewest) {
                fewest = sharers[function];
                hallmarks[id] = function;
            }
        }
    }
    return hallmarks;
}
