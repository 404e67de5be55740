#include "graphsh/profile/threads.h"

#include "common/order.h"

/* Whether it is libc's way into a thread, or std::thread's, or Go's into a goroutine. */
static bool is_launcher(const TreeFunction *function)
{
    static const char *const stand_ins[] = {
        "::execute_native_thread_routine",
        "std::execute_native_thread_routine",
        "std::thread::_State_impl<",
        "std::thread::_Invoker<",
        "std::__invoke",
        "runtime.goexit",
    };
    if (function->source == NAMED_BY_HEDDLE ||
        (function->source == NAMED_BY_ADDRESS && g_str_equal(function->module, "libstdc++")))
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(stand_ins); i++)
        if (g_str_has_prefix(function->original, stand_ins[i]))
            return true;
    return false;
}

/* The latest invocation that a thread made straight from launchers. */
typedef struct {
    InvocationId id;
    uint32_t size, best_size;
} EntryGuess;

/* An InvocationId for each thread, or NO_ID. */
static void *find_outermost_calls(const CallTree *tree)
{
    const TreeSummary *summary = tree_summary(tree);
    InvocationId *entries = no_ids_new(summary->threads);
    g_autofree bool *launchers = g_new(bool, summary->functions);
    for (TreeFunctionId id = 0; id < summary->functions; id++)
        launchers[id] = is_launcher(tree_function(tree, id));
    g_autoptr(Bitset) launching = bitset_new(summary->invocations);
    g_autoptr(Bitset) cut = bitset_new(summary->invocations); /* whose outer frames are unknown */
    g_autofree EntryGuess *candidates = g_new0(EntryGuess, summary->threads);
    for (InvocationId id = 0; id < summary->invocations; id++) {
        const InvocationId parent = tree_parent_of(tree, id);
        const TreeThreadId thread = tree_thread_of(tree, id);
        EntryGuess *candidate = &candidates[thread];
        if (parent == NO_ID ? tree_site(tree, tree_site_of(tree, id))->flags & FRAME_CUT
                            : bitset_has(cut, parent)) {
            bitset_add(cut, id);
            continue;
        }
        if (parent == NO_ID || bitset_has(launching, parent)) {
            if (launchers[tree_function_of(tree, id)]) {
                bitset_add(launching, id);
                continue;
            }
            candidate->id = id;
            candidate->size = 0;
        }
        if (++candidate->size > candidate->best_size) {
            candidate->best_size = candidate->size;
            entries[thread] = candidate->id;
        }
    }
    return entries;
}

/* A routine that ends in a tail call to a boundary leaves no frame, and the boundary is no
 * routine. */
static TreeFunctionId routine_shown_by(const CallTree *tree, InvocationId outermost)
{
    if (outermost == NO_ID)
        return NO_ID;
    const Role role = tree_role_of(tree, outermost);
    return role == ROLE_OTHER || role == ROLE_FUNCTION || role == ROLE_SAMPLE
               ? tree_function_of(tree, outermost)
               : NO_ID;
}

TreeFunctionId *threads_find_entries(const CallTree *tree)
{
    static const TreeIndex index = {find_outermost_calls};
    const InvocationId *outermost = tree_index(tree, &index);
    TreeFunctionId *entries = g_new(TreeFunctionId, tree_summary(tree)->threads);
    for (TreeThreadId id = 0; id < tree_summary(tree)->threads; id++) {
        const TreeThread *thread = tree_thread(tree, id);
        const bool is_recorded = thread->trace && thread->routine != NO_ID &&
                                 !is_launcher(tree_function(tree, thread->routine));
        entries[id] = is_recorded ? thread->routine : routine_shown_by(tree, outermost[id]);
    }
    return entries;
}

static int compare_numbers(const void *left, const void *right, void *tree)
{
    const uint32_t a = tree_thread(tree, ((const ThreadSum *)left)->thread)->number;
    const uint32_t b = tree_thread(tree, ((const ThreadSum *)right)->thread)->number;
    return COMPARE(a, b);
}

typedef struct {
    uint32_t invocations, uniform_calls;
} ThreadCounts;

/* By thread. Adds to `others` those that have to be weighed one by one. */
static ThreadCounts *count_by_thread(const CallTree *tree, const Bitset *counted,
                                     uint64_t uniform_roles, Bitset *others)
{
    ThreadCounts *counts = g_new0(ThreadCounts, tree_summary(tree)->threads);
    for (size_t word = 0; word < bitset_words(counted); word++) {
        uint64_t other_bits = 0;
        for (uint64_t rest = counted->words[word]; rest; rest &= rest - 1) {
            const InvocationId id = bitset_lowest(word, rest);
            ThreadCounts *own = &counts[tree_thread_of(tree, id)];
            own->invocations++;
            if (is_uniform_call(uniform_roles, tree, id))
                own->uniform_calls++;
            else if (tree_ends_stack(tree, id))
                other_bits |= rest & -rest;
        }
        bitset_add_word(others, word, other_bits);
    }
    return counts;
}

GArray *threads_sum(const Graph *graph, Weights *const *metrics, size_t count)
{
    const CallTree *tree = graph->tree;
    const uint32_t threads = tree_summary(tree)->threads;
    g_autofree ThreadSum *sums = g_new(ThreadSum, threads);
    g_autofree TreeFunctionId *entries = threads_find_entries(tree);
    for (TreeThreadId id = 0; id < threads; id++)
        sums[id] = (ThreadSum){.thread = NO_ID, .entry = entries[id]};

    uint64_t uniform_roles = UINT64_MAX;
    for (size_t i = 0; i < count; i++)
        uniform_roles &= metrics[i] ? weights_uniform_calls(metrics[i]).roles : UINT64_MAX;
    g_autoptr(Bitset) counted = weights_counted(graph);
    g_autoptr(Bitset) others = bitset_new(counted->size);
    g_autofree ThreadCounts *counts = count_by_thread(tree, counted, uniform_roles, others);
    BITSET_FOR_EACH(id, others)
        for (size_t i = 0; i < count; i++)
            if (metrics[i])
                sums[tree_thread_of(tree, id)].weights[i] += weights_of(metrics[i], id);
    for (TreeThreadId id = 0; id < threads; id++) {
        sums[id].invocations = counts[id].invocations;
        sums[id].thread = counts[id].invocations > 0 ? id : NO_ID;
    }
    bitset_subtract(counted, graph->members);
    BITSET_FOR_EACH(id, counted)
        sums[tree_thread_of(tree, id)].invocations--;

    /* A dump may name a thread that has no frames. It is listed only for the whole graph. */
    const bool is_whole = bitset_count(graph->members) == tree_summary(tree)->invocations;
    GArray *rows = ARRAY_OF(ThreadSum);
    for (TreeThreadId id = 0; id < threads; id++) {
        if (is_whole && !tree_thread(tree, id)->trace)
            sums[id].thread = id;
        for (size_t i = 0; i < count; i++)
            if (metrics[i])
                sums[id].weights[i] +=
                    counts[id].uniform_calls * weights_uniform_calls(metrics[i]).weight;
        if (sums[id].thread != NO_ID)
            g_array_append_val(rows, sums[id]);
    }
    g_array_sort_with_data(rows, compare_numbers, (void *)tree);
    return rows;
}
