#include "graphsh/profile/usage.h"

#include "common/column.h"
#include "graphsh/model/descent.h"

#include "common/order.h"

/* By function, until it is ranked. */
static GArray *rows_new(const CallTree *tree)
{
    GArray *rows = g_array_new(false, true, sizeof(UsageRow));
    g_array_set_size(rows, tree_summary(tree)->functions);
    for (TreeFunctionId id = 0; id < rows->len; id++)
        g_array_index(rows, UsageRow, id) = (UsageRow){.function = id, .direct = NO_ID};
    return rows;
}

static inline UsageRow *entry_of(GArray *rows, const CallTree *tree, InvocationId id)
{
    return &g_array_index(rows, UsageRow, tree_function_of(tree, id));
}

static int compare_invocations(const void *left, const void *right)
{
    const UsageRow *a = left, *b = right;
    return COMPARE(b->sum.invocations, a->sum.invocations);
}

static int compare_totals(const void *left, const void *right)
{
    const UsageRow *a = left, *b = right;
    return COMPARE(b->sum.total, a->sum.total);
}

static int compare_selves(const void *left, const void *right)
{
    const UsageRow *a = left, *b = right;
    return COMPARE(b->sum.self, a->sum.self) ?: compare_totals(a, b);
}

static GArray *rows_rank(GArray *rows)
{
    guint kept = 0;
    for (guint i = 0; i < rows->len; i++)
        if (g_array_index(rows, UsageRow, i).sum.invocations > 0)
            g_array_index(rows, UsageRow, kept++) = g_array_index(rows, UsageRow, i);
    g_array_sort(g_array_set_size(rows, kept), compare_invocations);
    return rows;
}

void usage_sort_by_self(GArray *rows)
{
    g_array_sort(rows, compare_selves);
}

void usage_sort_by_total(GArray *rows)
{
    g_array_sort(rows, compare_totals);
}

/* One invocation on the way down to the one that a walk is at. */
typedef struct {
    InvocationId id;
    InvocationId member, caller; /* the nearest at or above it, and the next; or NO_ID */
    uint32_t open;               /* how many sums are open under it */
} UsageLevel;

/* Depth first. A sum is open while the walk is under one of its members, and its total is what the
 * walk passes meanwhile. */
typedef struct {
    const Graph *graph;
    uint64_t passed;
    UsageSum **open;
    uint32_t open_count;
    UsageLevel at;
    uint64_t weight; /* of `at` itself */
} UsageWalk;

/* Gets each member, and each hidden invocation under one. */
typedef void WalkVisitor(UsageWalk *walk, void *data);

static inline void walk_add(UsageWalk *walk, UsageSum *sum)
{
    sum->invocations += walk->at.id == walk->at.member;
    sum->self += walk->weight;
    if (sum->is_open)
        return;
    sum->is_open = true;
    sum->total -= walk->passed;
    walk->open[walk->open_count++] = sum;
}

static inline void walk_close(UsageWalk *walk, uint32_t staying)
{
    while (walk->open_count > staying) {
        UsageSum *sum = walk->open[--walk->open_count];
        sum->is_open = false;
        sum->total += walk->passed;
    }
}

typedef struct {
    const Graph *graph;
    InvocationId *next; /* by invocation */
    InvocationId first;
} DfsOrder;

/* Putting each right after the one above it makes a list that is depth first. `above` is NO_ID or
 * in the list. */
static inline void enlist_after(DfsOrder *order, InvocationId id, InvocationId above)
{
    InvocationId *before = above != NO_ID ? &order->next[above] : &order->first;
    order->next[id] = *before;
    *before = id;
}

static inline void enlist(void *data, InvocationId id, InvocationId above)
{
    DfsOrder *order = data;
    enlist_after(order, id, graph_holds(order->graph, above) ? above : NO_ID);
}

/* `is_whole` is a constant, so that the whole tree gets a loop of its own with fewer tests. */
__attribute__((always_inline)) static inline uint64_t walk_in_order(const Graph *graph,
                                                                    const Weights *weights,
                                                                    bool is_whole,
                                                                    WalkVisitor *visit, void *data)
{
    const CallTree *tree = graph->tree;
    const UniformCalls uniform = weights ? weights_uniform_calls(weights) : (UniformCalls){0};
    g_autofree InvocationId *next = column_new(InvocationId, graph->members->size);
    DfsOrder order = {graph, next, NO_ID};
    if (is_whole)
        for (InvocationId id = 0, count = graph->members->size; id < count; id++)
            enlist_after(&order, id, tree_parent_of(tree, id));
    else
        graph_descend(graph, enlist, &order);

    g_autofree UsageSum **open = g_new(UsageSum *, 2 * (size_t)tree_summary(tree)->functions + 1);
    size_t capacity = 1, depth = 0;
    g_autofree UsageLevel *levels = g_new(UsageLevel, capacity);
    levels[0] = (UsageLevel){NO_ID, NO_ID, NO_ID, 0};
    UsageWalk walk = {.graph = graph, .open = open};
    for (InvocationId id = order.first; id != NO_ID; id = next[id]) {
        const InvocationId above = is_whole ? tree_parent_of(tree, id) : graph_step_up(graph, id);
        while (levels[depth].id != above && (is_whole || depth > 0))
            depth--;
        const UsageLevel *outer = &levels[depth];
        walk_close(&walk, outer->open);
        walk.at = is_whole || bitset_has(graph->members, id)
                      ? (UsageLevel){id, id, outer->member, 0}
                      : (UsageLevel){id, outer->member, outer->caller, 0};
        if (!is_whole && walk.at.member == NO_ID)
            continue;
        walk.weight = weights ? weights_of_quickly(weights, uniform, tree, id) : 0;
        visit(&walk, data);
        walk.passed += walk.weight;
        if (++depth == capacity)
            levels = g_renew(UsageLevel, levels, capacity *= 2);
        levels[depth] = (UsageLevel){id, walk.at.member, walk.at.caller, walk.open_count};
    }
    walk_close(&walk, 0);
    return walk.passed;
}

/* Returns the graph's weight. The visitor may add to two sums for each function, and one more. */
__attribute__((always_inline)) static inline uint64_t
walk_graph(const Graph *graph, const Weights *weights, WalkVisitor *visit, void *data)
{
    g_autoptr(Graph) cut = weights ? weights_cut_links(graph) : NULL;
    graph = cut ?: graph;
    return graph_is_whole_tree(graph) ? walk_in_order(graph, weights, true, visit, data)
                                      : walk_in_order(graph, weights, false, visit, data);
}

__attribute__((always_inline)) static inline void weigh_function(UsageWalk *walk, void *rows)
{
    walk_add(walk, &entry_of(rows, walk->graph->tree, walk->at.member)->sum);
}

static void set_invocations(GArray *rows, const CallTree *tree, const uint32_t *by_site)
{
    FOR_EACH(UsageRow, row, rows)
        row->sum.invocations = 0;
    for (TreeSiteId site = 0; site < tree_summary(tree)->sites; site++)
        g_array_index(rows, UsageRow, tree_site(tree, site)->function).sum.invocations +=
            by_site[site];
}

static void count_invocations(GArray *rows, const CallTree *tree, const Bitset *selection)
{
    g_autofree uint32_t *by_site = g_new0(uint32_t, tree_summary(tree)->sites);
    for (size_t word = 0; word < bitset_words(selection); word++)
        for (uint64_t rest = selection->words[word]; rest; rest &= rest - 1)
            by_site[tree_site_of(tree, bitset_lowest(word, rest))]++;
    set_invocations(rows, tree, by_site);
}

GArray *usage_weigh_functions(const Graph *graph, const Weights *weights, uint64_t *whole)
{
    GArray *rows = rows_new(graph->tree);
    g_autoptr(Graph) weighty = weights_drop_weightless(weights, graph);
    *whole = walk_graph(weighty ?: graph, weights, weigh_function, rows);
    if (weighty)
        count_invocations(rows, graph->tree, graph->members);
    return rows_rank(rows);
}

GArray *usage_rank_functions(const CallTree *tree, const Bitset *selection)
{
    GArray *rows = rows_new(tree);
    count_invocations(rows, tree, selection);
    return rows_rank(rows);
}

GArray *usage_rank_site_counts(const CallTree *tree, const uint32_t *by_site)
{
    GArray *rows = rows_new(tree);
    set_invocations(rows, tree, by_site);
    return rows_rank(rows);
}

typedef struct {
    Usage usage;
    const Bitset *selection;
    TreeFunctionId function;
} UsageSearch;

static inline bool is_wanted(const UsageSearch *search, const CallTree *tree, InvocationId id)
{
    return id != NO_ID && bitset_has(search->selection, id) &&
           (search->function == NO_ID || tree_function_of(tree, id) == search->function);
}

static inline void add_call(UsageWalk *walk, UsageRow *entry)
{
    const UsageLevel *at = &walk->at;
    walk_add(walk, &entry->sum);
    if (at->id == at->member && at->id < entry->direct && graph_is_direct(walk->graph, at->id))
        entry->direct = at->id;
}

__attribute__((always_inline)) static inline void weigh_neighbours(UsageWalk *walk, void *data)
{
    UsageSearch *search = data;
    Usage *usage = &search->usage;
    const CallTree *tree = walk->graph->tree;
    const UsageLevel *at = &walk->at;
    if (usage->sum.is_open) {
        if (at->id == at->member && tree_is_boundary(tree, at->id))
            entry_of(usage->boundaries, tree, at->id)->sum.invocations++;
        if (is_wanted(search, tree, at->caller))
            add_call(walk, entry_of(usage->callees, tree, at->member));
    }
    if (!is_wanted(search, tree, at->member))
        return;
    walk_add(walk, &usage->sum);
    if (at->caller != NO_ID)
        add_call(walk, entry_of(usage->callers, tree, at->caller));
}

Usage usage_find(const Graph *graph, const Weights *weights, const Bitset *selection,
                 TreeFunctionId function)
{
    const CallTree *tree = graph->tree;
    UsageSearch search = {
        {{0}, rows_new(tree), rows_new(tree), rows_new(tree)}, selection, function};
    walk_graph(graph, weights, weigh_neighbours, &search);
    rows_rank(search.usage.callers);
    rows_rank(search.usage.callees);
    rows_rank(search.usage.boundaries);
    return search.usage;
}

void usage_clear(Usage *usage)
{
    g_array_unref(usage->callers);
    g_array_unref(usage->callees);
    g_array_unref(usage->boundaries);
}
