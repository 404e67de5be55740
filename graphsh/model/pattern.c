#include "graphsh/model/pattern.h"

static bool may_match(const Pattern *pattern, const TreeFunction *function)
{
    return pattern_may_match_invocation(pattern, function->name, function->module) ||
           (function->brief != function->name && !pattern->regex &&
            pattern_matches_function(pattern, function->brief, function->module));
}

static bool matches_original(const Pattern *pattern, const TreeFunction *function)
{
    return function->name != function->original &&
           pattern_matches_function(pattern, function->original, function->module);
}

typedef bool FunctionTest(const Pattern *pattern, const TreeFunction *function);

static Bitset *matching_sites(const Pattern *pattern, const CallTree *tree, FunctionTest *test)
{
    const TreeSummary *summary = tree_summary(tree);
    g_autoptr(Bitset) functions = bitset_new(summary->functions);
    for (TreeFunctionId id = 0; id < summary->functions; id++)
        if (test(pattern, tree_function(tree, id)))
            bitset_add(functions, id);
    Bitset *sites = bitset_new(summary->sites);
    for (TreeSiteId id = 0; id < summary->sites; id++)
        if (bitset_has(functions, tree_site(tree, id)->function))
            bitset_add(sites, id);
    return sites;
}

static Bitset *matching_threads(const Pattern *pattern, const CallTree *tree)
{
    Bitset *threads = bitset_new(tree_summary(tree)->threads);
    for (TreeThreadId id = 0; id < threads->size; id++)
        if (pattern_part_matches(pattern->thread, tree_thread(tree, id)->number))
            bitset_add(threads, id);
    return threads;
}

static bool keep_matching_labels(const GRegex *regex, const CallTree *tree, Bitset *selection,
                                 GError **error)
{
    g_autoptr(GString) label = g_string_new(NULL);
    BITSET_FOR_EACH(id, selection) {
        GError *failure = NULL;
        tree_append_label(tree, id, g_string_truncate(label, 0));
        if (!g_regex_match_full(regex, label->str, (gssize)label->len, 0, 0, NULL, &failure))
            bitset_remove(selection, id);
        if (failure) {
            g_propagate_error(error, failure);
            return false;
        }
    }
    return true;
}

static Bitset *select_members(const Pattern *pattern, const Graph *graph, FunctionTest *test)
{
    const CallTree *tree = graph->tree;
    g_autoptr(Bitset) sites = matching_sites(pattern, tree, test);
    g_autoptr(Bitset) threads = matching_threads(pattern, tree);
    Bitset *selection = bitset_new(graph->members->size);
    InvocationId first = pattern->only == NO_ID ? 0 : pattern->only;
    for (InvocationId id = bitset_next(graph->members, first); id != NO_ID && id <= pattern->only;
         id = bitset_next(graph->members, id + 1)) {
        if (bitset_has(sites, tree_site_of(tree, id)) &&
            bitset_has(threads, tree_thread_of(tree, id)) &&
            pattern_part_matches(pattern->sequence, id))
            bitset_add(selection, id);
    }
    return selection;
}

Bitset *pattern_select(const Pattern *pattern, const Graph *graph, GError **error)
{
    g_autoptr(Bitset) selection = select_members(pattern, graph, may_match);
    if (pattern->regex && !keep_matching_labels(pattern->regex, graph->tree, selection, error))
        return NULL;
    return g_steal_pointer(&selection);
}

Bitset *pattern_select_or_original(const Pattern *pattern, const Graph *graph, GError **error)
{
    g_autoptr(Bitset) selection = pattern_select(pattern, graph, error);
    if (selection && bitset_next(selection, 0) == NO_ID)
        return select_members(pattern, graph, matches_original);
    return g_steal_pointer(&selection);
}
