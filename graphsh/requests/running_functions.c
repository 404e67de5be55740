#include "graphsh/requests/running_functions.h"

#include "common/id_table.h"
#include "common/order.h"

typedef struct {
    guint step;
    TreeFunctionId function;
    int64_t self_ns;
    DurationBounds bounds;
} StepShare;

typedef struct {
    const CallTree *tree;
    const GArray *path;
    GArray *shares;      /* StepShare */
    GHashTable *indexes; /* of those, by step and function */
} ShareTable;

static void add_time(ShareTable *table, guint step, InvocationId id, int64_t time_ns,
                     DurationBounds bounds)
{
    const TreeFunctionId function = tree_function_of(table->tree, id);
    uint32_t index = id_table_get(table->indexes, step, function);
    if (index == NO_ID) {
        index = g_array_append_vals(table->shares, &(StepShare){step, function, 0, 0}, 1)->len - 1;
        id_table_set(table->indexes, step, function, index);
    }
    StepShare *share = &g_array_index(table->shares, StepShare, index);
    share->self_ns += time_ns;
    share->bounds |= bounds;
}

/* A call's time in each step is its own, and no longer its watched caller's. */
static void add_call(ShareTable *table, InvocationId id)
{
    const CallTree *tree = table->tree;
    const TreeCall call = tree_call(tree, id);
    if (!(call.flags & (CALL_RETURNED | CALL_BOUNDED)))
        return;
    InvocationId caller = tree_parent_of(tree, id);
    while (caller != NO_ID && !tree_is_probed(tree, caller))
        caller = tree_parent_of(tree, caller);
    const CriticalStep *steps = (const CriticalStep *)table->path->data;
    const bool is_bounded = call.flags & CALL_BOUNDED;
    for (guint i = BISECT(at, 0, table->path->len, steps[at].end_ns <= call.start_ns);
         i < table->path->len && steps[i].start_ns < call.end_ns; i++) {
        if (steps[i].kind != CRITICAL_RUNNING ||
            tree_thread_of(tree, steps[i].call) != tree_thread_of(tree, id))
            continue;
        const int64_t time_ns =
            (int64_t)(MIN(call.end_ns, steps[i].end_ns) - MAX(call.start_ns, steps[i].start_ns));
        add_time(table, i, id, time_ns, is_bounded ? DURATION_AT_MOST : DURATION_EXACT);
        if (caller != NO_ID)
            add_time(table, i, caller, -time_ns, is_bounded ? DURATION_AT_LEAST : DURATION_EXACT);
    }
}

static int compare_longest_first(const void *left, const void *right)
{
    const StepShare *a = left, *b = right;
    return COMPARE(b->self_ns, a->self_ns);
}

RunningFunctions *running_functions_find(Context *context, RequestId id, const GArray *path)
{
    RunningFunctions *running = g_new0(RunningFunctions, path->len + 1);
    if (tree_summary(context->tree)->probed_calls == 0)
        return running;
    g_auto(Journey) journey = requests_journey(context_requests(context), id);
    g_autoptr(Graph) graph = graph_new(context->tree);
    journey_assign(&journey, graph);
    g_autoptr(GArray) shares = ARRAY_OF(StepShare);
    g_autoptr(GHashTable) indexes = id_table_new();
    ShareTable table = {context->tree, path, shares, indexes};
    BITSET_FOR_EACH(member, graph->members)
        if (tree_is_probed(context->tree, member))
            add_call(&table, member);
    g_array_sort(shares, compare_longest_first);
    FOR_EACH(StepShare, share, shares) {
        RunningFunctions *step = &running[share->step];
        if (share->self_ns > 0 && step->count < MAX_RUNNING_FUNCTIONS)
            step->longest[step->count++] =
                (RunningFunction){share->function, (uint64_t)share->self_ns, share->bounds};
    }
    return running;
}
