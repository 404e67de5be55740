#include "graphsh/profile/usage.h"

#include "common/column.h"
#include "graphsh/model/descent.h"

#include "common/order.h"

/* By function, until it is ranked. */
static GArray *tallies_new(const CallTree *tree)
{
    GArray *tallies = g_array_new(false, true, sizeof(Tally));
    g_array_set_size(tallies, tree_summary(tree)->functions);
    for (TreeFunctionId id = 0; id < tallies->len; id++)
        g_array_index(tallies, Tally, id) = (Tally){.function = id, .direct = NO_ID};
    return tallies;
}

static inline Tally *tally_of(GArray *tallies, const CallTree *tree, InvocationId id)
{
    return &g_array_index(tallies, Tally, tree_function_of(tree, id));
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

/* One invocation on the way down to the one that a walk is at. */
typedef struct {
    InvocationId id;
    InvocationId member, caller; /* the nearest at or above it, and the next; or NO_ID */
    uint32_t open;               /* how many sums are open under it */
} Level;

/* Depth first. A sum is open while the walk is under one of its members, and its total is what the
 * walk passes meanwhile. */
typedef struct {
    const Graph *graph;
    uint64_t passed;
    UsageSum **open;
    uint32_t open_count;
    Level at;
    uint64_t weight; /* of `at` itself */
} Walk;

/* Gets each member, and each hidden invocation under one. */
typedef void WalkVisitor(Walk *walk, void *data);

static inline void walk_add(Walk *walk, UsageSum *sum)
{
    sum->invocations += walk->at.id == walk->at.member;
    sum->self += walk->weight;
    if (sum->is_open)
        return;
    sum->is_open = true;
    sum->total -= walk->passed;
    walk->open[walk->open_count++] = sum;
}

static inline void walk_close(Walk *walk, uint32_t staying)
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
} Order;

/* Putting each right after the one above it makes a list that is depth first. */
static inline void enlist(void *data, InvocationId id, InvocationId above)
{
    Order *order = data;
    InvocationId *before = graph_holds(order->graph, above) ? &order->next[above] : &order->first;
    order->next[id] = *before;
    *before = id;
}

/* Returns the graph's weight. The visitor may add to two sums for each function, and one more. */
__attribute__((always_inline)) static inline uint64_t
walk_graph(const Graph *graph, const Weights *weights, WalkVisitor *visit, void *data)
{
    const CallTree *tree = graph->tree;
    const MereCalls mere = weights ? weights_mere_calls(weights) : (MereCalls){0};
    g_autofree InvocationId *next = column_new(InvocationId, graph->members->size);
    Order order = {graph, next, NO_ID};
    graph_descend(graph, enlist, &order);

    g_autofree UsageSum **open = g_new(UsageSum *, 2 * (size_t)tree_summary(tree)->functions + 1);
    size_t capacity = 1, depth = 0;
    g_autofree Level *levels = g_new(Level, capacity);
    levels[0] = (Level){NO_ID, NO_ID, NO_ID, 0};
    Walk walk = {.graph = graph, .open = open};
    for (InvocationId id = order.first; id != NO_ID; id = next[id]) {
        const InvocationId above = graph_step_up(graph, id);
        while (levels[depth].id != above && depth > 0)
            depth--;
        const Level *outer = &levels[depth];
        walk_close(&walk, outer->open);
        walk.at = bitset_has(graph->members, id) ? (Level){id, id, outer->member, 0}
                                                 : (Level){id, outer->member, outer->caller, 0};
        if (walk.at.member == NO_ID)
            continue;
        walk.weight = weights ? weights_of_quickly(weights, mere, tree, id) : 0;
        visit(&walk, data);
        walk.passed += walk.weight;
        if (++depth == capacity)
            levels = g_renew(Level, levels, capacity *= 2);
        levels[depth] = (Level){id, walk.at.member, walk.at.caller, walk.open_count};
    }
    walk_close(&walk, 0);
    return walk.passed;
}

__attribute__((always_inline)) static inline void weigh_function(Walk *walk, void *tallies)
{
    walk_add(walk, &tally_of(tallies, walk->graph->tree, walk->at.member)->sum);
}

GArray *usage_weigh_functions(const Graph *graph, const Weights *weights, uint64_t *whole)
{
    GArray *tallies = tallies_new(graph->tree);
    *whole = walk_graph(graph, weights, weigh_function, tallies);
    return tallies_rank(tallies);
}

GArray *usage_rank_functions(const CallTree *tree, const Bitset *selection)
{
    GArray *tallies = tallies_new(tree);
    BITSET_FOR_EACH(id, selection)
        tally_of(tallies, tree, id)->sum.invocations++;
    return tallies_rank(tallies);
}

typedef struct {
    Usage usage;
    const Bitset *selection;
    TreeFunctionId function;
} Search;

static inline bool is_wanted(const Search *search, const CallTree *tree, InvocationId id)
{
    return id != NO_ID && bitset_has(search->selection, id) &&
           (search->function == NO_ID || tree_function_of(tree, id) == search->function);
}

static inline void add_call(Walk *walk, Tally *tally)
{
    const Level *at = &walk->at;
    walk_add(walk, &tally->sum);
    if (at->id == at->member && at->id < tally->direct && graph_is_direct(walk->graph, at->id))
        tally->direct = at->id;
}

__attribute__((always_inline)) static inline void weigh_neighbours(Walk *walk, void *data)
{
    Search *search = data;
    Usage *usage = &search->usage;
    const CallTree *tree = walk->graph->tree;
    const Level *at = &walk->at;
    if (usage->sum.is_open) {
        if (at->id == at->member && tree_is_boundary(tree, at->id))
            tally_of(usage->boundaries, tree, at->id)->sum.invocations++;
        if (is_wanted(search, tree, at->caller))
            add_call(walk, tally_of(usage->callees, tree, at->member));
    }
    if (!is_wanted(search, tree, at->member))
        return;
    walk_add(walk, &usage->sum);
    if (at->caller != NO_ID)
        add_call(walk, tally_of(usage->callers, tree, at->caller));
}

Usage usage_find(const Graph *graph, const Weights *weights, const Bitset *selection,
                 TreeFunctionId function)
{
    const CallTree *tree = graph->tree;
    Search search = {
        {{0}, tallies_new(tree), tallies_new(tree), tallies_new(tree)}, selection, function};
    walk_graph(graph, weights, weigh_neighbours, &search);
    tallies_rank(search.usage.callers);
    tallies_rank(search.usage.callees);
    tallies_rank(search.usage.boundaries);
    return search.usage;
}

void usage_clear(Usage *usage)
{
    g_array_unref(usage->callers);
    g_array_unref(usage->callees);
    g_array_unref(usage->boundaries);
}
