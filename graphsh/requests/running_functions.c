#include "graphsh/requests/running_functions.h"

#include "common/id_table.h"
#include "common/order.h"
#include "graphsh/model/names.h"
#include "graphsh/requests/thread_samples.h"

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

/* It, or its nearest caller that has a name; or NO_ID. */
static InvocationId nearest_named(const CallTree *tree, InvocationId id)
{
    while (id != NO_ID && !function_has_name(tree_function(tree, tree_function_of(tree, id))))
        id = tree_parent_of(tree, id);
    return id;
}

static void add_watched_calls(ShareTable *table, Context *context, const Journey *journey)
{
    if (tree_summary(context->tree)->probed_calls == 0)
        return;
    g_autoptr(Graph) graph = graph_new(context->tree);
    journey_assign(journey, graph);
    BITSET_FOR_EACH(member, graph->members)
        if (tree_is_probed(context->tree, member))
            add_call(table, member);
}

static bool was_preempted_at_work(const CriticalStep *step)
{
    return step->kind == CRITICAL_PREEMPTED && !step->was_woken;
}

static void add_samples(ShareTable *table, Context *context, guint index)
{
    const CallTree *tree = context->tree;
    const CriticalStep *step = &g_array_index(table->path, CriticalStep, index);
    const TreeThreadId thread = tree_thread_of(tree, step->call);
    /* It is not known when the thread was off the processor, so it may have run in that step. */
    const bool follows_absence = index > 0 && tree_thread_of(tree, step[-1].call) == thread &&
                                 (was_preempted_at_work(&step[-1]) || step[-1].is_outside_calls);
    const SampleRange samples =
        thread_samples_within(context_thread_samples(context), thread,
                              follows_absence ? step[-1].start_ns : step->start_ns, step->end_ns);
    for (const TimedSample *sample = samples.begin; sample != samples.end; sample++) {
        const InvocationId named = nearest_named(tree, sample->innermost);
        const uint64_t period_ns = trace_sampling(tree_thread(tree, thread)->trace)->period_ns;
        const uint64_t share_ns = critical_step_ns(step) / (uint64_t)(samples.end - samples.begin);
        /* A sample that happens to fall in a far briefer step says little of the rest of it. */
        if (2 * critical_step_ns(step) >= period_ns)
            add_time(table, index, named == NO_ID ? sample->innermost : named,
                     (int64_t)MIN(period_ns, share_ns), DURATION_EXACT);
    }
}

/* Gives each step the longest of its shares, and empties the table. They name its function if they
 * account for half of it. */
static void assign_shares(ShareTable *table, GArray *path, bool are_sampled)
{
    g_autofree uint64_t *totals_ns = g_new0(uint64_t, path->len + 1);
    g_array_sort(table->shares, compare_longest_first);
    FOR_EACH(StepShare, share, table->shares) {
        if (share->self_ns <= 0)
            continue;
        CriticalStep *step = &g_array_index(path, CriticalStep, share->step);
        RunningFunctions *running = &step->running;
        if (totals_ns[share->step] == 0)
            *running = (RunningFunctions){.are_sampled = are_sampled};
        if (running->count < MAX_RUNNING_FUNCTIONS)
            running->longest[running->count++] =
                (RunningFunction){share->function, (uint64_t)share->self_ns, share->bounds};
        totals_ns[share->step] += (uint64_t)share->self_ns;
        step->function_ran = 2 * totals_ns[share->step] >= critical_step_ns(step);
    }
    g_array_set_size(table->shares, 0);
    g_hash_table_remove_all(table->indexes);
}

TreeFunctionId running_functions_caller(const CallTree *tree, InvocationId call)
{
    InvocationId caller = nearest_named(tree, tree_parent_of(tree, call));
    while (caller != NO_ID &&
           name_is_go_plumbing(tree_function(tree, tree_function_of(tree, caller))->name))
        caller = nearest_named(tree, tree_parent_of(tree, caller));
    return caller == NO_ID ? NO_ID : tree_function_of(tree, caller);
}

TreeFunctionId running_functions_sampled(Context *context, const CriticalStep *step)
{
    g_autoptr(GArray) path = g_array_append_vals(ARRAY_OF(CriticalStep), step, 1);
    g_autoptr(GArray) shares = ARRAY_OF(StepShare);
    g_autoptr(GHashTable) indexes = id_table_new();
    ShareTable table = {context->tree, path, shares, indexes};
    add_samples(&table, context, 0);
    assign_shares(&table, path, true);
    const CriticalStep *named = &g_array_index(path, CriticalStep, 0);
    return named->function_ran ? named->running.longest[0].function : NO_ID;
}

void running_functions_name(Context *context, const Journey *journey, GArray *path)
{
    const CallTree *tree = context->tree;
    g_autoptr(GArray) shares = ARRAY_OF(StepShare);
    g_autoptr(GHashTable) indexes = id_table_new();
    ShareTable table = {tree, path, shares, indexes};
    CriticalStep *steps = (CriticalStep *)path->data;
    add_watched_calls(&table, context, journey);
    assign_shares(&table, path, false);
    for (guint i = 0; i < path->len; i++)
        if (steps[i].kind == CRITICAL_RUNNING && !steps[i].function_ran)
            add_samples(&table, context, i);
    assign_shares(&table, path, true);
    for (guint i = 0; i < path->len; i++) {
        steps[i].function = steps[i].function_ran ? steps[i].running.longest[0].function
                                                  : running_functions_caller(tree, steps[i].call);
        /* It was what ran in the rest of that time that lost the processor. */
        if (i > 0 && steps[i].function_ran && was_preempted_at_work(&steps[i - 1]) &&
            tree_thread_of(tree, steps[i - 1].call) == tree_thread_of(tree, steps[i].call)) {
            steps[i - 1].function = steps[i].function;
            steps[i - 1].function_ran = true;
        }
    }
}
