#include "graphsh/analysis/usage.h"

#include "common/order.h"

/* By function, until it is ranked. */
static GArray *tallies_new(const CallTree *tree)
{
    GArray *tallies = g_array_new(false, true, sizeof(Tally));
    return g_array_set_size(tallies, tree_summary(tree)->functions);
}

static Tally *tallies_count(GArray *tallies, TreeFunctionId function, uint32_t invocations)
{
    Tally *tally = &g_array_index(tallies, Tally, function);
    if (tally->sum.invocations == 0)
        *tally = (Tally){.function = function, .direct = NO_ID};
    tally->sum.invocations += invocations;
    return tally;
}

static void tallies_add(GArray *tallies, TreeFunctionId function, const Profile *profile, PathId id)
{
    Tally *tally = tallies_count(tallies, function, 0);
    tally->direct = MIN(tally->direct, profile->paths[id].direct);
    path_sum_add(&tally->sum, profile, id);
}

static int compare_invocations(const void *left, const void *right)
{
    const Tally *a = left, *b = right;
    return COMPARE(b->sum.invocations, a->sum.invocations);
}

static int compare_totals(const void *left, const void *right)
{
    const Tally *a = left, *b = right;
    return COMPARE(b->sum.total, a->sum.total);
}

static int compare_selves(const void *left, const void *right)
{
    const Tally *a = left, *b = right;
    return COMPARE(b->sum.self, a->sum.self) ?: compare_totals(a, b);
}

static GArray *tallies_rank(GArray *tallies)
{
    guint kept = 0;
    for (guint i = 0; i < tallies->len; i++)
        if (g_array_index(tallies, Tally, i).sum.invocations > 0)
            g_array_index(tallies, Tally, kept++) = g_array_index(tallies, Tally, i);
    g_array_sort(g_array_set_size(tallies, kept), compare_invocations);
    return tallies;
}

void usage_sort_by_self(GArray *tallies)
{
    g_array_sort(tallies, compare_selves);
}

void usage_sort_by_total(GArray *tallies)
{
    g_array_sort(tallies, compare_totals);
}

GArray *usage_weigh_functions(const Profile *profile)
{
    GArray *tallies = tallies_new(profile->tree);
    for (PathId id = 0; id < profile->count; id++)
        tallies_add(tallies, profile->paths[id].function, profile, id);
    return tallies_rank(tallies);
}

GArray *usage_rank_functions(const CallTree *tree, const Bitset *selection)
{
    GArray *tallies = tallies_new(tree);
    BITSET_FOR_EACH(id, selection)
        tallies_count(tallies, tree_function_of(tree, id), 1);
    return tallies_rank(tallies);
}

static bool is_wanted(const Profile *profile, PathId id, TreeFunctionId function)
{
    return id != NO_ID && profile->paths[id].is_selected &&
           (function == NO_ID || profile->paths[id].function == function);
}

Usage usage_find(const Profile *profile, TreeFunctionId function)
{
    Usage usage = {
        {0}, tallies_new(profile->tree), tallies_new(profile->tree), tallies_new(profile->tree)};
    for (PathId id = 0; id < profile->count; id++) {
        const CallPath *path = &profile->paths[id];
        if (id < usage.sum.counted_to)
            tallies_count(usage.boundaries, path->function, path->boundaries);
        if (is_wanted(profile, path->caller, function))
            tallies_add(usage.callees, path->function, profile, id);
        if (!is_wanted(profile, id, function))
            continue;
        path_sum_add(&usage.sum, profile, id);
        if (path->caller != NO_ID)
            tallies_add(usage.callers, profile->paths[path->caller].function, profile, id);
    }
    tallies_rank(usage.callers);
    tallies_rank(usage.callees);
    tallies_rank(usage.boundaries);
    return usage;
}

void usage_clear(Usage *usage)
{
    g_array_unref(usage->callers);
    g_array_unref(usage->callees);
    g_array_unref(usage->boundaries);
}
