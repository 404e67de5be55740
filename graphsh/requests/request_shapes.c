#include "graphsh/requests/request_shapes.h"

#include "common/id_table.h"
#include "common/order.h"
#include "graphsh/requests/request_paths.h"
#include "graphsh/requests/start_up.h"

/* A variant is compared with at most this many groups, which keeps the time linear. */
enum { MAX_GROUPS_OF_OUTLINE = 32 };

struct Shapes {
    GArray *all;         /* Shape */
    ShapeId *of_request; /* by RequestId */
};

/* The requests that have the very same stacks. */
typedef struct {
    uint64_t outline;
    RequestId first;
    uint32_t count;
    uint32_t number; /* in order of `first` */
} PathVariant;

/* The variants that become one shape. */
typedef struct {
    GArray *functions; /* of the commonest variant */
    RequestId example; /* of that variant */
    uint32_t count, number;
} VariantGroup;

static int compare_variants(const void *left, const void *right)
{
    const PathVariant *a = left, *b = right;
    return COMPARE(a->outline, b->outline) ?: COMPARE(b->count, a->count) ?: COMPARE(a->first, b->first);
}

/* By outline, and within one the commonest first. Leaves the number of each request's variant in
 * `variant_of`. */
static GArray *list_variants(const PathReader *reader, uint32_t requests, uint32_t *variant_of)
{
    g_autofree PathHashes *hashes = path_reader_hash_all(reader);
    g_autoptr(GHashTable) numbers = id_table_new();
    GArray *variants = ARRAY_OF(PathVariant);
    for (RequestId id = 0; id < requests; id++) {
        uint32_t number = id_table_get(numbers, hashes[id].outline, hashes[id].stacks);
        if (number == NO_ID) {
            number = variants->len;
            id_table_set(numbers, hashes[id].outline, hashes[id].stacks, number);
            g_array_append_vals(variants, &(PathVariant){hashes[id].outline, id, 0, number}, 1);
        }
        g_array_index(variants, PathVariant, number).count++;
        variant_of[id] = number;
    }
    g_array_sort(variants, compare_variants);
    return variants;
}

/* The share of the functions of either that both have. `marked` holds those of the second. */
static double similarity(const GArray *first, const GArray *second, const Bitset *marked)
{
    uint32_t shared = 0;
    FOR_EACH(TreeFunctionId, function, first)
        shared += bitset_has(marked, *function);
    return shared ? (double)shared / (first->len + second->len - shared)
                  : first->len == second->len;
}

/* Of the groups from `from` on, the likest if it has more in common with these functions than not;
 * else NO_ID. `marked` is empty before and after. */
static uint32_t find_group(const GArray *groups, uint32_t from, const GArray *functions,
                           Bitset *marked)
{
    FOR_EACH(TreeFunctionId, function, functions)
        bitset_add(marked, *function);
    uint32_t likest = NO_ID;
    double best = groups->len - from < MAX_GROUPS_OF_OUTLINE ? 0.5 : -1;
    for (uint32_t i = from; i < groups->len; i++) {
        const double found =
            similarity(g_array_index(groups, VariantGroup, i).functions, functions, marked);
        if (found > best) {
            best = found;
            likest = i;
        }
    }
    FOR_EACH(TreeFunctionId, function, functions)
        bitset_remove(marked, *function);
    return likest;
}

static void clear_group(void *element)
{
    g_array_unref(((VariantGroup *)element)->functions);
}

/* Leaves each request's group in `group_of`. */
static GArray *group_requests(Context *context, uint32_t *group_of)
{
    g_autoptr(PathReader) reader = path_reader_new(context);
    const uint32_t requests = requests_count(context_requests(context));
    g_autofree uint32_t *variant_of = g_new(uint32_t, requests + 1);
    g_autoptr(GArray) variants = list_variants(reader, requests, variant_of);
    g_autofree uint32_t *group_of_variant = no_ids_new(variants->len);
    g_autoptr(Bitset) marked = bitset_new(tree_summary(context->tree)->functions);
    GArray *groups = ARRAY_OF(VariantGroup);
    g_array_set_clear_func(groups, clear_group);
    uint32_t first_of_outline = 0;
    FOR_EACH(PathVariant, variant, variants) {
        if (groups->len > 0 && variant[-1].outline != variant->outline)
            first_of_outline = groups->len;
        g_autoptr(GArray) functions = path_reader_list_functions(reader, variant->first);
        uint32_t number = find_group(groups, first_of_outline, functions, marked);
        if (number == NO_ID) {
            number = groups->len;
            const VariantGroup group = {g_array_ref(functions), variant->first, 0, number};
            g_array_append_val(groups, group);
        }
        g_array_index(groups, VariantGroup, number).count += variant->count;
        group_of_variant[variant->number] = number;
    }
    for (RequestId id = 0; id < requests; id++)
        group_of[id] = group_of_variant[variant_of[id]];
    return groups;
}

/* Of equally common shapes, the one that does most comes first. */
static int compare_groups(const void *left, const void *right)
{
    const VariantGroup *a = left, *b = right;
    const int order = COMPARE(b->count, a->count) ?: COMPARE(b->functions->len, a->functions->len);
    return order ?: COMPARE(b->example, a->example);
}

/* `passing` counts, by function, the requests whose shapes have it. */
static TreeFunctionId find_rarest(const CallTree *tree, const GArray *functions,
                                  const uint32_t *passing, uint32_t requests)
{
    TreeFunctionId rarest = NO_ID;
    FOR_EACH(TreeFunctionId, function, functions)
        if (passing[*function] < (rarest == NO_ID ? requests : passing[rarest]) &&
            function_has_name(tree_function(tree, *function)))
            rarest = *function;
    return rarest;
}

static void *shapes_new(Context *context)
{
    const uint32_t requests = requests_count(context_requests(context));
    Shapes *shapes = g_new(Shapes, 1);
    *shapes = (Shapes){ARRAY_OF(Shape), no_ids_new(requests)};
    if (requests == 0)
        return shapes;
    g_autoptr(GArray) groups = group_requests(context, shapes->of_request);
    g_array_sort(groups, compare_groups);

    g_autofree ShapeId *shape_of_group = no_ids_new(groups->len);
    g_autofree uint32_t *passing = g_new0(uint32_t, tree_summary(context->tree)->functions + 1);
    for (ShapeId id = 0; id < groups->len; id++) {
        const VariantGroup *group = &g_array_index(groups, VariantGroup, id);
        shape_of_group[group->number] = id;
        FOR_EACH(TreeFunctionId, function, group->functions)
            passing[*function] += group->count;
    }
    for (RequestId id = 0; id < requests; id++)
        shapes->of_request[id] = shape_of_group[shapes->of_request[id]];

    g_autoptr(Bitset) start_up = start_up_find_shapes(context, shapes->of_request, groups->len);
    FOR_EACH(VariantGroup, group, groups) {
        const Shape shape = {group->count,
                             find_rarest(context->tree, group->functions, passing, requests),
                             bitset_has(start_up, shapes->all->len)};
        g_array_append_val(shapes->all, shape);
    }
    return shapes;
}

static void shapes_free(Shapes *shapes)
{
    g_array_unref(shapes->all);
    g_free(shapes->of_request);
    g_free(shapes);
}

DEFINE_ANALYSIS(Shapes, shapes, "grouping requests")

uint32_t shapes_count(const Shapes *shapes)
{
    return shapes->all->len;
}

const Shape *shapes_get(const Shapes *shapes, ShapeId id)
{
    return &g_array_index(shapes->all, Shape, id);
}

ShapeId shapes_of(const Shapes *shapes, RequestId id)
{
    return shapes->of_request[id];
}
