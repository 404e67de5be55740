#include "graphsh/analysis/usage.h"

/* By function, until it is ranked. */
static GArray *tally_new(const CallTree *tree)
{
    GArray *tally = g_array_new(false, true, sizeof(Neighbour));
    return g_array_set_size(tally, tree_summary(tree)->functions);
}

static void tally_add(GArray *tally, TreeFunctionId function, TreeSiteId site)
{
    Neighbour *neighbour = &g_array_index(tally, Neighbour, function);
    neighbour->function = function;
    if (neighbour->count++ == 0 || neighbour->site == NO_ID)
        neighbour->site = site;
}

static int compare_counts(const void *left, const void *right)
{
    const Neighbour *a = left, *b = right;
    return (a->count < b->count) - (a->count > b->count);
}

static GArray *tally_rank(GArray *tally)
{
    guint kept = 0;
    for (guint i = 0; i < tally->len; i++)
        if (g_array_index(tally, Neighbour, i).count > 0)
            g_array_index(tally, Neighbour, kept++) = g_array_index(tally, Neighbour, i);
    g_array_sort(g_array_set_size(tally, kept), compare_counts);
    return tally;
}

GArray *usage_rank_functions(const CallTree *tree, const Bitset *selection)
{
    GArray *tally = tally_new(tree);
    BITSET_FOR_EACH(id, selection)
        tally_add(tally, tree_function_of(tree, id), NO_ID);
    return tally_rank(tally);
}

Usage usage_find(const CallTree *tree, const Forest *forest, const Bitset *selection,
                 TreeFunctionId function)
{
    Usage usage = {0, bitset_new(tree_summary(tree)->threads), tally_new(tree), tally_new(tree),
                   tally_new(tree)};
    uint32_t depth = 0;
    uint32_t top = NO_ID; /* the depth of the outermost invocation that the walk is under */
    for (InvocationId id = forest_first_root(forest); id != NO_ID;
         id = forest_next(forest, id, &depth)) {
        TreeFunctionId own = tree_function_of(tree, id);
        InvocationId caller = forest_caller(forest, id);
        TreeSiteId site = forest_edge(forest, id) ? NO_ID : tree_site_of(tree, id);
        if (depth <= top)
            top = NO_ID;
        if (top != NO_ID && tree_is_boundary(tree, id))
            tally_add(usage.boundaries, own, NO_ID);
        if (top != NO_ID && bitset_has(selection, caller) &&
            tree_function_of(tree, caller) == function)
            tally_add(usage.callees, own, site);
        if (own != function || !bitset_has(selection, id))
            continue;
        top = MIN(top, depth);
        usage.invocations++;
        bitset_add(usage.threads, tree_thread_of(tree, id));
        if (caller != NO_ID)
            tally_add(usage.callers, tree_function_of(tree, caller), site);
    }
    tally_rank(usage.callers);
    tally_rank(usage.callees);
    tally_rank(usage.boundaries);
    return usage;
}

void usage_clear(Usage *usage)
{
    g_free(usage->threads);
    g_array_unref(usage->callers);
    g_array_unref(usage->callees);
    g_array_unref(usage->boundaries);
}
