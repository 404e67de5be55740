#include "graphsh/view/shapes.h"

/* A shape is named by the first member found to have it. There can be one for every member, so
 * they are kept in a flat open-addressed table. */
typedef struct {
    const CallTree *tree;
    const Forest *forest;
    Shapes shapes;
    uint32_t *slots; /* a member plus 1, or 0 */
    size_t slot_count;
} Finder;

static uint64_t mix(uint64_t hash, uint32_t value)
{
    hash = (hash + value + 1) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ (hash >> 32);
}

static uint32_t flags_of(const CallTree *tree, InvocationId id)
{
    return tree_site(tree, tree_site_of(tree, id))->flags;
}

static bool are_identical(const Finder *finder, InvocationId a, InvocationId b)
{
    if (finder->shapes.size[a] != finder->shapes.size[b] ||
        tree_function_of(finder->tree, a) != tree_function_of(finder->tree, b) ||
        flags_of(finder->tree, a) != flags_of(finder->tree, b) ||
        tree_thread_of(finder->tree, a) != tree_thread_of(finder->tree, b) ||
        forest_edge(finder->forest, a) != forest_edge(finder->forest, b))
        return false;
    a = forest_first_callee(finder->forest, a);
    b = forest_first_callee(finder->forest, b);
    while (a != NO_ID && b != NO_ID && finder->shapes.shape[a] == finder->shapes.shape[b]) {
        a = forest_next_sibling(finder->forest, a);
        b = forest_next_sibling(finder->forest, b);
    }
    return a == NO_ID && b == NO_ID;
}

/* Its callees must have their shapes already. */
static void find_shape(Finder *finder, InvocationId id)
{
    uint64_t hash = mix(mix(0, tree_function_of(finder->tree, id)), flags_of(finder->tree, id));
    hash = mix(mix(hash, tree_thread_of(finder->tree, id)), forest_edge(finder->forest, id));
    finder->shapes.size[id] = 1;
    for (InvocationId callee = forest_first_callee(finder->forest, id); callee != NO_ID;
         callee = forest_next_sibling(finder->forest, callee)) {
        hash = mix(hash, finder->shapes.shape[callee]);
        finder->shapes.size[id] += finder->shapes.size[callee];
    }
    size_t slot = hash % finder->slot_count;
    while (finder->slots[slot] && !are_identical(finder, finder->slots[slot] - 1, id))
        slot = (slot + 1) % finder->slot_count;
    if (!finder->slots[slot])
        finder->slots[slot] = id + 1;
    finder->shapes.shape[id] = finder->slots[slot] - 1;
}

static InvocationId first_leaf(const Forest *forest, InvocationId id)
{
    while (id != NO_ID && forest_first_callee(forest, id) != NO_ID)
        id = forest_first_callee(forest, id);
    return id;
}

Shapes shapes_find(const Graph *graph, const Forest *forest)
{
    size_t slot_count = 2 * (size_t)bitset_count(graph->members) + 1;
    g_autofree uint32_t *slots = g_new0(uint32_t, slot_count);
    Shapes shapes = {g_new(uint32_t, graph->members->size), g_new(uint32_t, graph->members->size)};
    Finder finder = {graph->tree, forest, shapes, slots, slot_count};

    for (InvocationId id = first_leaf(forest, forest_first_root(forest)); id != NO_ID;) {
        find_shape(&finder, id);
        InvocationId sibling = forest_next_sibling(forest, id);
        id = sibling != NO_ID ? first_leaf(forest, sibling) : forest_caller(forest, id);
    }
    return shapes;
}

void shapes_clear(Shapes *shapes)
{
    g_free(shapes->shape);
    g_free(shapes->size);
}
