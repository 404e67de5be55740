#include "graphsh/analysis/diff.h"

#include "collector/trace/id_table.h"
#include "common/order.h"

#include <math.h>

enum { NOTABLE_RATIO = 50 };

typedef struct {
    Diff *diff;
    GHashTable *name_ids; /* from a name to 1 + its index */
    GHashTable *path_ids;
    GHashTable *rebuilt; /* module names */
} Merge;

static bool is_nameless(const TreeFunction *function)
{
    return function->source == NAMED_BY_ADDRESS && function->name == function->original;
}

static void find_rebuilt_modules(Merge *merge)
{
    g_autoptr(GHashTable) builds = g_hash_table_new(g_str_hash, g_str_equal);
    for (int side = 0; side < DIFF_SIDES; side++) {
        const Profile *profile = merge->diff->sides[side].profile;
        for (PathId id = 0; id < profile->count; id++) {
            const TreeFunction *function =
                tree_function(profile->tree, profile->paths[id].function);
            if (!is_nameless(function) || !*function->build_id)
                continue;
            const char *first = g_hash_table_lookup(builds, function->module);
            if (!first)
                g_hash_table_insert(builds, (void *)function->module, (void *)function->build_id);
            else if (!g_str_equal(first, function->build_id) &&
                     g_hash_table_add(merge->rebuilt, (void *)function->module))
                g_ptr_array_add(merge->diff->rebuilt, (void *)function->module);
        }
    }
}

static uint32_t find_name(Merge *merge, const TreeFunction *function)
{
    DiffName name = {function->name, function->brief};
    if (is_nameless(function) && g_hash_table_contains(merge->rebuilt, function->module)) {
        g_autofree char *unknown = g_strconcat(function->module, "::??", NULL);
        name.name = name.brief = g_string_chunk_insert_const(merge->diff->strings, unknown);
    }
    uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(merge->name_ids, name.name));
    if (!known) {
        known = g_array_append_val(merge->diff->names, name)->len;
        g_hash_table_insert(merge->name_ids, (void *)name.name, GUINT_TO_POINTER(known));
    }
    return known - 1;
}

static void merge_side(Merge *merge, int side)
{
    Diff *diff = merge->diff;
    const Profile *profile = diff->sides[side].profile;
    const uint32_t functions = tree_summary(profile->tree)->functions;
    g_autofree uint32_t *names = g_new(uint32_t, functions);
    for (TreeFunctionId id = 0; id < functions; id++)
        names[id] = find_name(merge, tree_function(profile->tree, id));

    g_autofree PathId *merged = g_new(PathId, profile->count);
    for (PathId id = 0; id < profile->count; id++) {
        const CallPath *own = &profile->paths[id];
        const DiffPath fresh = {.caller = own->caller == NO_ID ? NO_ID : merged[own->caller],
                                .name = names[own->function]};
        merged[id] = id_table_get(merge->path_ids, fresh.caller, fresh.name);
        if (merged[id] == NO_ID) {
            merged[id] = g_array_append_val(diff->paths, fresh)->len - 1;
            id_table_set(merge->path_ids, fresh.caller, fresh.name, merged[id]);
        }
        DiffPath *path = diff_path(diff, merged[id]);
        path->is_in[side] = true;
        path->is_direct |= own->direct != NO_ID;
        path->self[side] += own->self;
        path->total[side] += own->total;
    }
}

static double size_of_change(const Diff *diff, PathId id)
{
    return fabs(diff_change(diff, diff_path(diff, id)->self));
}

static int compare_changes(const void *left, const void *right, void *diff)
{
    const double a = size_of_change(diff, *(const PathId *)left);
    const double b = size_of_change(diff, *(const PathId *)right);
    return COMPARE(b, a);
}

Diff *diff_new(const DiffSide *before, const DiffSide *after, DiffScale scale)
{
    Diff *diff = g_new(Diff, 1);
    *diff = (Diff){.sides = {*before, *after},
                   .scale = scale,
                   .paths = g_array_new(false, false, sizeof(DiffPath)),
                   .names = g_array_new(false, false, sizeof(DiffName)),
                   .changes = g_array_new(false, false, sizeof(PathId)),
                   .rebuilt = g_ptr_array_new(),
                   .strings = g_string_chunk_new(256)};
    g_autoptr(GHashTable) name_ids = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) path_ids = id_table_new();
    g_autoptr(GHashTable) rebuilt = g_hash_table_new(g_str_hash, g_str_equal);
    Merge merge = {diff, name_ids, path_ids, rebuilt};
    find_rebuilt_modules(&merge);
    merge_side(&merge, DIFF_BEFORE);
    merge_side(&merge, DIFF_AFTER);
    for (PathId id = 0; id < diff->paths->len; id++)
        if (size_of_change(diff, id) > 0)
            g_array_append_val(diff->changes, id);
    g_array_sort_with_data(diff->changes, compare_changes, diff);
    return diff;
}

void diff_free(Diff *diff)
{
    if (!diff)
        return;
    g_array_unref(diff->paths);
    g_array_unref(diff->names);
    g_array_unref(diff->changes);
    g_ptr_array_unref(diff->rebuilt);
    g_string_chunk_free(diff->strings);
    g_free(diff);
}

/* One division comes first, so that equal ratios give equal results. */
double diff_scaled(const Diff *diff, int side, uint64_t weight)
{
    if (diff->scale == DIFF_PER_RUN || weight == 0)
        return (double)weight;
    if (diff->scale == DIFF_PER_REQUEST)
        return (double)weight / diff->sides[side].requests;
    return (double)weight / (double)diff->sides[side].profile->total * 100;
}

double diff_change(const Diff *diff, const uint64_t weights[DIFF_SIDES])
{
    return diff_scaled(diff, DIFF_AFTER, weights[DIFF_AFTER]) -
           diff_scaled(diff, DIFF_BEFORE, weights[DIFF_BEFORE]);
}

static char *format_size(const Diff *diff, double size)
{
    const Weights *weights = diff->sides[DIFF_AFTER].weights;
    const bool is_share = diff->scale == DIFF_PER_TOTAL;
    const bool is_whole = size == (double)(uint64_t)size;
    if (!is_share && weights_cost_unit(weights))
        return weights_format_cost(weights, size);
    if (!is_share && (is_whole || size >= 100))
        return weights_format(weights, (uint64_t)(size + 0.5));
    g_autofree char *one = weights_format(weights, 1);
    const char *unit = is_share ? "%" : one + 1;
    return size == 0 || size >= 0.1 ? g_strdup_printf("%.2f%s", size, unit)
                                    : g_strdup_printf("%.2g%s", size, unit);
}

char *diff_format(const Diff *diff, double value, bool with_sign)
{
    g_autofree char *size = format_size(diff, fabs(value));
    return g_strconcat(!with_sign || value == 0 ? "" : value > 0 ? "+" : "-", size, NULL);
}

uint32_t diff_count_notable(const Diff *diff)
{
    const PathId *changes = (const PathId *)diff->changes->data;
    uint32_t count = 0;
    while (count < diff->changes->len &&
           size_of_change(diff, changes[count]) * NOTABLE_RATIO >= size_of_change(diff, changes[0]))
        count++;
    return count;
}

void diff_show(Diff *diff, uint32_t limit)
{
    diff->shown = MIN(limit, diff->changes->len);
    diff->root_ways = 0;
    for (PathId id = 0; id < diff->paths->len; id++) {
        DiffPath *path = diff_path(diff, id);
        path->is_shown = path->calls_shown = false;
        path->ways = 0;
    }
    for (uint32_t i = 0; i < diff->shown; i++)
        diff_path(diff, g_array_index(diff->changes, PathId, i))->is_shown = true;
    for (PathId id = diff->paths->len; id-- > 0;) {
        const DiffPath *path = diff_path(diff, id);
        if (!path->is_shown && path->ways == 0)
            continue;
        if (path->caller == NO_ID) {
            diff->root_ways++;
            continue;
        }
        diff_path(diff, path->caller)->ways++;
        diff_path(diff, path->caller)->calls_shown |= path->is_shown;
    }
}

static bool is_in_both(const DiffPath *path)
{
    return path->is_in[DIFF_BEFORE] && path->is_in[DIFF_AFTER];
}

bool diff_is_landmark(const Diff *diff, PathId id)
{
    const DiffPath *path = diff_path(diff, id);
    const DiffPath *caller = path->caller == NO_ID ? NULL : diff_path(diff, path->caller);
    if (path->is_shown || path->calls_shown)
        return true;
    return path->ways > 0 && ((caller ? caller->ways : diff->root_ways) > 1 ||
                              (!is_in_both(path) && (!caller || is_in_both(caller))));
}
