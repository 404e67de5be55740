#include "graphsh/view/subtrees.h"

/* The key of identical subtrees is the id of the first. There can be one for every member,
 * so they are kept in a flat open-addressed table. */
typedef struct {
    const CallTree *tree;
    const Forest *forest;
    Subtrees subtrees;
    uint32_t *slots; /* a member plus 1, or 0 */
    size_t slot_count;
} SubtreeTable;

static uint64_t mix(uint64_t hash, uint32_t value)
{
    hash = (hash + value + 1) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ (hash >> 32);
}

static uint32_t flags_of(const CallTree *tree, InvocationId id)
{
    return tree_site(tree, tree_site_of(tree, id))->flags;
}

static bool are_identical(const SubtreeTable *table, InvocationId a, InvocationId b)
{
    if (table->subtrees.size[a] != table->subtrees.size[b] ||
        tree_function_of(table->tree, a) != tree_function_of(table->tree, b) ||
        flags_of(table->tree, a) != flags_of(table->tree, b) ||
        tree_thread_of(table->tree, a) != tree_thread_of(table->tree, b) ||
        forest_edge(table->forest, a) != forest_edge(table->forest, b))
        return false;
    a = forest_first_callee(table->forest, a);
    b = forest_first_callee(table->forest, b);
    while (a != NO_ID && b != NO_ID && table->subtrees.key[a] == table->subtrees.key[b]) {
        a = forest_next_sibling(table->forest, a);
        b = forest_next_sibling(table->forest, b);
    }
    return a == NO_ID && b == NO_ID;
}

/* Its callees must have their keys already. */
static void find_key(SubtreeTable *table, InvocationId id)
{
    uint64_t hash = mix(mix(0, tree_function_of(table->tree, id)), flags_of(table->tree, id));
    hash = mix(mix(hash, tree_thread_of(table->tree, id)), forest_edge(table->forest, id));
    table->subtrees.size[id] = 1;
    for (InvocationId callee = forest_first_callee(table->forest, id); callee != NO_ID;
         callee = forest_next_sibling(table->forest, callee)) {
        hash = mix(hash, table->subtrees.key[callee]);
        table->subtrees.size[id] += table->subtrees.size[callee];
    }
    size_t slot = hash % table->slot_count;
    while (table->slots[slot] && !are_identical(table, table->slots[slot] - 1, id))
        slot = (slot + 1) % table->slot_count;
    if (!table->slots[slot])
        table->slots[slot] = id + 1;
    table->subtrees.key[id] = table->slots[slot] - 1;
}

static InvocationId first_leaf(const Forest *forest, InvocationId id)
{
    while (id != NO_ID && forest_first_callee(forest, id) != NO_ID)
        id = forest_first_callee(forest, id);
    return id;
}

Subtrees subtrees_find(const Graph *graph, const Forest *forest)
{
    size_t slot_count = 2 * (size_t)bitset_count(graph->members) + 1;
    g_autofree uint32_t *slots = g_new0(uint32_t, slot_count);
    Subtrees subtrees = {g_new(uint32_t, graph->members->size),
                         g_new(uint32_t, graph->members->size)};
    SubtreeTable table = {graph->tree, forest, subtrees, slots, slot_count};

    for (InvocationId id = first_leaf(forest, forest_first_root(forest)); id != NO_ID;) {
        find_key(&table, id);
        InvocationId sibling = forest_next_sibling(forest, id);
        id = sibling != NO_ID ? first_leaf(forest, sibling) : forest_caller(forest, id);
    }
    return subtrees;
}

void subtrees_clear(Subtrees *subtrees)
{
    g_free(subtrees->key);
    g_free(subtrees->size);
}
