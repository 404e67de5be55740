#include "graphsh/model/pattern.h"

#include "graphsh/model/labels.h"

static bool matches_address_name(const Pattern *pattern, const TreeFunction *function)
{
    g_autofree char *name = tree_address_name(function);
    return name && pattern_matches_function(pattern, name, function->module);
}

/* As *::fn_* does, and unlike libzmq::* or one function's address. */
static bool asks_for_nameless(const Pattern *pattern, const char *module)
{
    g_autofree char *any = g_strconcat(module, "::", NULL);
    g_autofree char *nameless = g_strconcat(any, "fn_", NULL);
    return pattern_matches_function(pattern, nameless, module) &&
           !pattern_matches_function(pattern, any, module);
}

/* A script written for libzmq::* or libzmq::fn_74d30 holds whatever a trace has inferred. And a
 * command's words lose their quotes, so a pasted ::handler["get"] arrives without them. */
static bool matches_inferred(const Pattern *pattern, const TreeFunction *function)
{
    if (pattern->regex || !function_is_inferred(function) || function->source == NAMED_BY_VTABLE ||
        function->name != function->original)
        return false;
    g_autoptr(GString) name = g_string_new(function->name);
    g_string_replace(name, "\"", "", 0);
    return pattern_matches_function(pattern, name->str, function->module) ||
           (matches_address_name(pattern, function) &&
            !asks_for_nameless(pattern, function->module));
}

static bool may_match(const Pattern *pattern, const TreeFunction *function)
{
    return pattern_may_match_invocation(pattern, function->name, function->module) ||
           matches_inferred(pattern, function) ||
           (function->brief != function->name && !pattern->regex &&
            pattern_matches_function(pattern, function->brief, function->module));
}

static bool matches_original(const Pattern *pattern, const TreeFunction *function)
{
    return (function->name != function->original &&
            pattern_matches_function(pattern, function->original, function->module)) ||
           matches_address_name(pattern, function);
}

typedef bool FunctionTest(const Pattern *pattern, const TreeFunction *function);

/* By site. The caller frees the array. */
static bool *match_sites(const Pattern *pattern, const CallTree *tree, FunctionTest *test)
{
    const TreeSummary *summary = tree_summary(tree);
    g_autofree bool *functions = g_new(bool, summary->functions);
    for (TreeFunctionId id = 0; id < summary->functions; id++)
        functions[id] = test(pattern, tree_function(tree, id));
    bool *sites = g_new(bool, summary->sites);
    for (TreeSiteId id = 0; id < summary->sites; id++)
        sites[id] = functions[tree_site(tree, id)->function];
    return sites;
}

static void keep_sites(const CallTree *tree, const bool *sites, Bitset *selection)
{
    for (size_t word = 0; word < bitset_words(selection); word++) {
        if (!selection->words[word])
            continue;
        const InvocationId first = (InvocationId)(word * BITSET_WORD_BITS);
        uint64_t matches = 0;
        for (InvocationId id = MIN(first + BITSET_WORD_BITS, selection->size); id-- > first;)
            matches = matches << 1 | sites[tree_site_of(tree, id)];
        selection->words[word] &= matches;
    }
}

static void keep_threads(GPatternSpec *glob, const CallTree *tree, Bitset *selection)
{
    g_autofree bool *matches = g_new(bool, tree_summary(tree)->threads);
    for (TreeThreadId id = 0; id < tree_summary(tree)->threads; id++)
        matches[id] = pattern_part_matches(glob, tree_thread(tree, id)->number);
    BITSET_FOR_EACH(id, selection)
        if (!matches[tree_thread_of(tree, id)])
            bitset_remove(selection, id);
}

static Bitset *find_candidates(const Pattern *pattern, const Graph *graph)
{
    if (pattern->only == NO_ID)
        return bitset_copy(graph->members);
    Bitset *candidates = bitset_new(graph->members->size);
    if (pattern->only < candidates->size && bitset_has(graph->members, pattern->only))
        bitset_add(candidates, pattern->only);
    return candidates;
}

static Bitset *select_members(const Pattern *pattern, const Graph *graph, FunctionTest *test,
                              GError **error)
{
    g_autoptr(Bitset) selection = find_candidates(pattern, graph);
    g_autofree bool *sites = match_sites(pattern, graph->tree, test);
    keep_sites(graph->tree, sites, selection);
    if (pattern->thread)
        keep_threads(pattern->thread, graph->tree, selection);
    const bool needs_labels = pattern->sequence || (pattern->regex && test == may_match);
    if (needs_labels && !labels_keep_matching(pattern, graph->tree, selection, error))
        return NULL;
    return g_steal_pointer(&selection);
}

Bitset *pattern_select(const Pattern *pattern, const Graph *graph, GError **error)
{
    return select_members(pattern, graph, may_match, error);
}

Bitset *pattern_select_or_original(const Pattern *pattern, const Graph *graph, GError **error)
{
    g_autoptr(Bitset) selection = pattern_select(pattern, graph, error);
    if (selection && bitset_next(selection, 0) == NO_ID)
        return select_members(pattern, graph, matches_original, error);
    return g_steal_pointer(&selection);
}
