#include "graphsh/model/pattern.h"

static Bitset *matching_sites(const Pattern *pattern, const CallTree *tree)
{
    const TreeSummary *summary = tree_summary(tree);
    g_autoptr(Bitset) functions = bitset_new(summary->functions);
    for (TreeFunctionId id = 0; id < summary->functions; id++) {
        const TreeFunction *function = tree_function(tree, id);
        if (pattern_may_match_invocation(pattern, function->name, function->module))
            bitset_add(functions, id);
    }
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

Bitset *pattern_select(const Pattern *pattern, const Graph *graph, GError **error)
{
    const CallTree *tree = graph->tree;
    g_autoptr(Bitset) sites = matching_sites(pattern, tree);
    g_autoptr(Bitset) threads = matching_threads(pattern, tree);
    g_autoptr(Bitset) selection = bitset_new(graph->members->size);
    InvocationId first = pattern->only == NO_ID ? 0 : pattern->only;
    for (InvocationId id = bitset_next(graph->members, first); id != NO_ID && id <= pattern->only;
         id = bitset_next(graph->members, id + 1)) {
        if (bitset_has(sites, tree_site_of(tree, id)) &&
            bitset_has(threads, tree_thread_of(tree, id)) &&
            pattern_part_matches(pattern->sequence, id))
            bitset_add(selection, id);
    }
    if (pattern->regex && !keep_matching_labels(pattern->regex, tree, selection, error))
        return NULL;
    return g_steal_pointer(&selection);
}
