#include "graphsh/topology/dominant_frames.h"

#include "graphsh/causes/waits.h"
#include "graphsh/model/wrapped_call.h"
#include "graphsh/topology/keys.h"

enum { DOMINANT_SHARE = 4 };
enum { MAX_DOMINANT = 16 }; /* frames of one thread */

typedef struct {
    uint64_t size; /* the weight of its invocations */
    uint32_t length;
} ThreadWeight;

/* A process that mostly sleeps makes most of its calls as it starts and ends, so there each
 * microsecond of waiting counts as an invocation does. */
static uint64_t weigh(const Tasks *tasks, InvocationId id)
{
    const CallTree *tree = tasks->tree;
    if (!role_is_wait(tree_role_of(tree, id)) ||
        !tasks->all[tasks_of_invocation(tasks, id)].is_main)
        return 1;
    const TreeCall call = tree_call(tree, id);
    return 1 + (call.end_ns - call.start_ns) / 1000;
}

/* Most invocations are leaves that weigh 1. Only the others are in `heavy`, and have their size in
 * the result, so that most of its pages may stay untouched. */
static uint64_t *measure_subtrees(const Tasks *tasks, ThreadWeight *threads, Bitset *heavy)
{
    const CallTree *tree = tasks->tree;
    uint64_t *sizes = g_new0(uint64_t, tree_summary(tree)->invocations);
    for (InvocationId id = tree_summary(tree)->invocations; id-- > 0;) {
        const uint64_t size = weigh(tasks, id) + (bitset_has(heavy, id) ? sizes[id] : 0);
        if (size > 1) {
            sizes[id] = size;
            bitset_add(heavy, id);
        }
        const InvocationId parent = tree_parent_of(tree, id);
        if (parent == NO_ID) {
            threads[tree_thread_of(tree, id)].size += size;
        } else {
            sizes[parent] += size;
            bitset_add(heavy, parent);
        }
    }
    return sizes;
}

static void drop_minorities(GPtrArray *frames, NodeId node, GHashTable *votes, uint32_t voters)
{
    for (guint i = frames->len; i-- > 0;)
        if (id_table_get(votes, node, (uintptr_t)frames->pdata[i]) <= voters / 2)
            g_ptr_array_remove_index(frames, i);
}

/* A callee is numbered next after its caller. */
static bool is_wait_or_its_wrapper(const CallTree *tree, InvocationId id)
{
    const bool wraps = id + 1 < tree_summary(tree)->invocations && wrapped_call(tree, id + 1) == id;
    return role_is_wait(tree_role_of(tree, id)) ||
           (wraps && role_is_wait(tree_role_of(tree, id + 1)));
}

/* A Bitset of invocations. */
static void *find_dominant_invocations(const CallTree *tree)
{
    Tasks *tasks = tasks_new(tree);
    g_autofree ThreadWeight *threads = g_new0(ThreadWeight, tree_summary(tree)->threads);
    g_autoptr(Bitset) heavy = bitset_new(tree_summary(tree)->invocations);
    g_autofree uint64_t *sizes = measure_subtrees(tasks, threads, heavy);
    tasks_free(tasks);
    Bitset *dominant = bitset_new(heavy->size);
    BITSET_FOR_EACH(id, heavy) {
        ThreadWeight *thread = &threads[tree_thread_of(tree, id)];
        if (sizes[id] > thread->size / DOMINANT_SHARE && thread->length < MAX_DOMINANT &&
            !is_wait_or_its_wrapper(tree, id)) {
            thread->length++;
            bitset_add(dominant, id);
        }
    }
    return dominant;
}

GPtrArray *dominant_frames_find(const Nodes *nodes)
{
    static const TreeIndex index = {find_dominant_invocations};
    const CallTree *tree = nodes->tasks->tree;
    const Bitset *invocations = tree_index(tree, &index);
    g_autoptr(Bitset) has_voted = bitset_new(tree_summary(tree)->threads);
    g_autofree uint32_t *voters = g_new0(uint32_t, nodes_count(nodes));
    g_autoptr(GHashTable) votes = id_table_new();
    GPtrArray *dominant = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (NodeId node = 0; node < nodes_count(nodes); node++)
        g_ptr_array_add(dominant, g_ptr_array_new());

    BITSET_FOR_EACH(id, invocations) {
        const TreeThreadId thread = tree_thread_of(tree, id);
        const NodeId node = nodes_of(nodes, thread);
        const TreeFunction *function = tree_function(tree, tree_function_of(tree, id));
        voters[node] += !bitset_has(has_voted, thread);
        bitset_add(has_voted, thread);
        if (key_count_up(votes, node, (uintptr_t)function) == 1)
            g_ptr_array_add(dominant->pdata[node], (void *)function);
    }
    for (NodeId node = 0; node < nodes_count(nodes); node++)
        drop_minorities(dominant->pdata[node], node, votes, voters[node]);
    return dominant;
}

static const TreeFunction *outermost_named_caller(const Tasks *tasks, InvocationId call)
{
    const CallTree *tree = tasks->tree;
    const TreeFunctionId entry = tasks->all[tasks_of_invocation(tasks, call)].entry;
    const TreeFunction *outermost = NULL;
    for (InvocationId id = tree_parent_of(tree, wrapped_call(tree, call));
         id != NO_ID && tree_function_of(tree, id) != entry; id = tree_parent_of(tree, id))
        if (function_has_name(tree_function(tree, tree_function_of(tree, id))))
            outermost = tree_function(tree, tree_function_of(tree, id));
    return outermost;
}

GPtrArray *dominant_frames_find_waiting(const Nodes *nodes)
{
    enum { LEAST_WAIT_NS = 100000 };
    const CallTree *tree = nodes->tasks->tree;
    GPtrArray *longest = g_ptr_array_new();
    g_ptr_array_set_size(longest, (int)nodes_count(nodes));
    g_autofree uint64_t *longest_ns = g_new0(uint64_t, nodes_count(nodes));
    g_autoptr(GHashTable) indexes = id_table_new();
    g_autoptr(GArray) sums_ns = g_array_new(false, true, sizeof(uint64_t));
    for (InvocationId id = 0; id < tree_summary(tree)->invocations; id++) {
        if (!role_is_wait(tree_role_of(tree, id)))
            continue;
        const TreeCall call = tree_call(tree, id);
        const TreeFunction *function = call.end_ns - call.start_ns >= LEAST_WAIT_NS
                                           ? outermost_named_caller(nodes->tasks, id)
                                           : NULL;
        if (!function)
            continue;
        const NodeId node = nodes_of(nodes, tree_thread_of(tree, id));
        if (id_table_get(indexes, node, (uintptr_t)function) == NO_ID)
            id_table_set(indexes, node, (uintptr_t)function,
                         g_array_set_size(sums_ns, sums_ns->len + 1)->len - 1);
        uint64_t *sum_ns =
            &g_array_index(sums_ns, uint64_t, id_table_get(indexes, node, (uintptr_t)function));
        *sum_ns += call.end_ns - call.start_ns;
        if (*sum_ns > longest_ns[node]) {
            longest_ns[node] = *sum_ns;
            longest->pdata[node] = (void *)function;
        }
    }
    return longest;
}
