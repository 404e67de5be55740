#include "graphsh/profile/diff.h"

#include "common/column.h"
#include "common/order.h"
#include "graphsh/model/descent.h"

#include <math.h>

enum { NOTABLE_RATIO = 50 };

typedef struct {
    Diff *diff;
    GHashTable *name_ids; /* from a name to 1 + its index */
    PathTable table;      /* of DiffPath */
    GArray *marks;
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
        const Graph *graph = merge->diff->sides[side].graph;
        g_autoptr(Bitset) functions = bitset_new(tree_summary(graph->tree)->functions);
        BITSET_FOR_EACH(id, graph->members)
            bitset_add(functions, tree_function_of(graph->tree, id));
        BITSET_FOR_EACH(id, functions) {
            const TreeFunction *function = tree_function(graph->tree, id);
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

typedef struct {
    Merge *merge;
    const Graph *graph;
    int side;
    UniformCalls uniform;
    const uint32_t *names; /* by function */
    PathId *places;        /* by invocation; for a hidden one, that of the member above, or NO_ID */
} Placing;

__attribute__((always_inline)) static inline void place(void *data, InvocationId id,
                                                        InvocationId above)
{
    const Placing *placing = data;
    Merge *merge = placing->merge;
    const DiffSide *side = &merge->diff->sides[placing->side];
    const Graph *graph = placing->graph;
    PathId at = graph_holds(graph, above) ? placing->places[above] : NO_ID;
    if (bitset_has(graph->members, id)) {
        at = path_table_find(&merge->table, at, placing->names[tree_function_of(graph->tree, id)]);
        if (at == merge->marks->len)
            g_array_set_size(merge->marks, merge->table.capacity);
        DiffMarks *marks = &g_array_index(merge->marks, DiffMarks, at);
        if (!(marks->sides & 1 << placing->side))
            marks->sides |= placing->side == DIFF_BEFORE ? DIFF_IN_BEFORE : DIFF_IN_AFTER;
        if (!marks->is_direct)
            marks->is_direct = graph_is_direct(graph, id);
    }
    placing->places[id] = at;
    if (at == NO_ID)
        return;
    const uint64_t weight = weights_of_quickly(side->weights, placing->uniform, graph->tree, id);
    if (weight == 0)
        return;
    GArray *selves = merge->diff->selves;
    DiffPath *path = (DiffPath *)merge->table.rows + at;
    if (path->weights == 0)
        path->weights = g_array_set_size(selves, selves->len + 1)->len - 1;
    ((uint64_t(*)[DIFF_SIDES])selves->data)[path->weights][placing->side] += weight;
    merge->diff->totals[placing->side] += weight;
}

static void merge_side(Merge *merge, int side)
{
    g_autoptr(Graph) cut = weights_cut_links(merge->diff->sides[side].graph);
    const Graph *graph = cut ?: merge->diff->sides[side].graph;
    const uint32_t functions = tree_summary(graph->tree)->functions;
    g_autofree uint32_t *names = g_new(uint32_t, functions);
    for (TreeFunctionId id = 0; id < functions; id++)
        names[id] = find_name(merge, tree_function(graph->tree, id));
    g_autofree PathId *places = column_new0(PathId, graph->members->size);
    const UniformCalls uniform = weights_uniform_calls(merge->diff->sides[side].weights);
    graph_descend(graph, place, &(Placing){merge, graph, side, uniform, names, places});
}

static double size_of_change(const Diff *diff, PathId id)
{
    return fabs(diff_change(diff, diff_self(diff, id)));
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
                   .selves =
                       g_array_set_size(g_array_new(false, true, sizeof(uint64_t[DIFF_SIDES])), 1),
                   .names = ARRAY_OF(DiffName),
                   .changes = ARRAY_OF(PathId),
                   .rebuilt = g_ptr_array_new(),
                   .strings = g_string_chunk_new(256)};
    g_autoptr(GHashTable) name_ids = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) rebuilt = g_hash_table_new(g_str_hash, g_str_equal);
    Merge merge = {.diff = diff,
                   .name_ids = name_ids,
                   .marks = g_array_new(false, true, sizeof(DiffMarks)),
                   .rebuilt = rebuilt};
    path_table_init(&merge.table, sizeof(DiffPath));
    find_rebuilt_modules(&merge);
    merge_side(&merge, DIFF_BEFORE);
    merge_side(&merge, DIFF_AFTER);
    path_table_finish(&merge.table);
    diff->paths = merge.table.rows;
    diff->count = merge.table.count;
    diff->marks = (DiffMarks *)g_array_free(merge.marks, false);
    for (PathId id = 0; id < diff->count; id++)
        if (size_of_change(diff, id) > 0)
            g_array_append_val(diff->changes, id);
    g_array_sort_with_data(diff->changes, compare_changes, diff);
    return diff;
}

void diff_free(Diff *diff)
{
    if (!diff)
        return;
    g_free(diff->paths);
    g_free(diff->marks);
    g_array_unref(diff->selves);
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
    return (double)weight / (double)diff->totals[side] * 100;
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
    for (PathId id = 0; id < diff->count; id++) {
        DiffMarks *marks = &diff->marks[id];
        *marks = (DiffMarks){.sides = marks->sides, .is_direct = marks->is_direct};
    }
    for (uint32_t i = 0; i < diff->shown; i++)
        diff->marks[g_array_index(diff->changes, PathId, i)].is_shown = true;
    for (PathId id = diff->count; id-- > 0;) {
        const DiffMarks *marks = &diff->marks[id];
        if (!marks->is_shown && marks->ways == 0)
            continue;
        if (diff_path(diff, id)->caller == NO_ID) {
            diff->root_ways++;
            continue;
        }
        DiffMarks *caller = &diff->marks[diff_path(diff, id)->caller];
        caller->ways = caller->ways ? 2 : 1;
        caller->calls_shown |= marks->is_shown;
    }
}

static bool is_in_both(const DiffMarks *marks)
{
    return marks->sides == (DIFF_IN_BEFORE | DIFF_IN_AFTER);
}

bool diff_is_landmark(const Diff *diff, PathId id)
{
    const PathId above = diff_path(diff, id)->caller;
    const DiffMarks *path = &diff->marks[id], *caller = above == NO_ID ? NULL : &diff->marks[above];
    if (path->is_shown || path->calls_shown)
        return true;
    return path->ways > 0 && ((caller ? caller->ways : diff->root_ways) > 1 ||
                              (!is_in_both(path) && (!caller || is_in_both(caller))));
}
