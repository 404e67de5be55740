#include "graphsh/topology/trunks.h"

#include "common/id_table.h"
#include "graphsh/requests/stints.h"

enum { TRUNK_SHARE = 4 };
enum { MAX_TRUNK = 16 }; /* frames of one thread */

typedef struct {
    uint64_t size; /* the weight of its invocations */
    uint32_t length;
} Stem;

/* A process that mostly sleeps makes most of its calls as it starts and ends, so there each
 * microsecond of waiting counts as an invocation does. */
static uint64_t weigh(const Lives *lives, InvocationId id)
{
    const CallTree *tree = lives->tree;
    if (!role_is_wait(tree_role_of(tree, id)) ||
        !lives->all[lives_of_invocation(lives, id)].is_main)
        return 1;
    const TreeCall call = tree_call(tree, id);
    return 1 + (call.end_ns - call.start_ns) / 1000;
}

static uint64_t *measure_subtrees(const Lives *lives, Stem *stems)
{
    const CallTree *tree = lives->tree;
    uint64_t *sizes = g_new0(uint64_t, tree_summary(tree)->invocations);
    for (InvocationId id = tree_summary(tree)->invocations; id-- > 0;) {
        const InvocationId parent = tree_parent_of(tree, id);
        sizes[id] += weigh(lives, id);
        *(parent == NO_ID ? &stems[tree_thread_of(tree, id)].size : &sizes[parent]) += sizes[id];
    }
    return sizes;
}

static void drop_minorities(GPtrArray *trunk, NodeId node, GHashTable *votes, uint32_t voters)
{
    for (guint i = trunk->len; i-- > 0;)
        if (id_table_get(votes, node, (uintptr_t)trunk->pdata[i]) <= voters / 2)
            g_ptr_array_remove_index(trunk, i);
}

GPtrArray *trunks_find(const Nodes *nodes)
{
    const CallTree *tree = nodes_lives(nodes)->tree;
    g_autofree Stem *stems = g_new0(Stem, tree_summary(tree)->threads);
    g_autofree uint64_t *sizes = measure_subtrees(nodes_lives(nodes), stems);
    g_autofree uint32_t *voters = g_new0(uint32_t, nodes_count(nodes));
    g_autoptr(GHashTable) votes = id_table_new();
    GPtrArray *trunks = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (NodeId node = 0; node < nodes_count(nodes); node++)
        g_ptr_array_add(trunks, g_ptr_array_new());

    for (InvocationId id = 0; id < tree_summary(tree)->invocations; id++) {
        if (sizes[id] == 1 || role_is_wait(tree_role_of(tree, id)))
            continue;
        Stem *stem = &stems[tree_thread_of(tree, id)];
        if (sizes[id] <= stem->size / TRUNK_SHARE || stem->length == MAX_TRUNK)
            continue;
        const NodeId node = nodes_of(nodes, tree_thread_of(tree, id));
        const TreeFunction *function = tree_function(tree, tree_function_of(tree, id));
        const uint32_t count = id_table_get(votes, node, (uintptr_t)function);
        voters[node] += stem->length++ == 0;
        id_table_set(votes, node, (uintptr_t)function, count == NO_ID ? 1 : count + 1);
        if (count == NO_ID)
            g_ptr_array_add(trunks->pdata[node], (void *)function);
    }
    for (NodeId node = 0; node < nodes_count(nodes); node++)
        drop_minorities(trunks->pdata[node], node, votes, voters[node]);
    return trunks;
}
