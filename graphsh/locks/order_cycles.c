/* Searches the orders for cycles that could deadlock, each from its lowest lock. There can be
 * exponentially many, so it goes in rounds of growing length, within a budget. */
#include "common/order.h"
#include "graphsh/locks/assignment.h"
#include "graphsh/locks/deadlock_finders.h"
#include "graphsh/locks/digraph.h"
#include "graphsh/locks/identities.h"
#include "graphsh/model/bitset.h"

enum { BASE_BUDGET = 20000000, BUDGET_PER_ORDER = 16, LONGEST_ALONE_IN_ROUND = 8 };

typedef struct {
    ObjectId lock;
    uint32_t next; /* the next of its edges */
} PathLock;

typedef struct {
    Context *context;
    Deadlocks *result;
    const Digraph *graph;  /* each lock's targets ascend */
    const LockEdge *edges; /* as the graph's targets */
    Assignment *assignment;
    const LockIdentities *identities;
    GArray *path; /* PathLock */
    bool *on_path;
    GHashTable *found;   /* the sets of locks of actual deadlocks, and of the cycles so far */
    GHashTable *samples; /* by set of stacks: 1 + the index of the first cycle with it */
    uint32_t alike[DEADLOCKS_MAX_ORDERS]; /* by that index, less `actual`: how many have it */
    uint32_t actual;
    int64_t budget;
    uint32_t shortest, longest; /* of this round */
    bool has_longer_paths;
} CycleSearch;

/* The set of what `key` gives for each step. */
static GBytes *set_of(const CallTree *tree, const GArray *steps,
                      uint64_t (*key)(const CallTree *tree, const DeadlockStep *step))
{
    uint64_t *keys = g_new(uint64_t, steps->len);
    for (guint i = 0; i < steps->len; i++)
        keys[i] = key(tree, &g_array_index(steps, DeadlockStep, i));
    qsort(keys, steps->len, sizeof *keys, compare_uint64);
    size_t count = 0;
    for (guint i = 0; i < steps->len; i++)
        if (count == 0 || keys[count - 1] != keys[i])
            keys[count++] = keys[i];
    return g_bytes_new_take(keys, count * sizeof *keys);
}

static uint64_t locks_key(const CallTree *tree G_GNUC_UNUSED, const DeadlockStep *step)
{
    return (uint64_t)step->held << 32 | step->wanted;
}

static uint64_t stacks_key(const CallTree *tree, const DeadlockStep *step)
{
    const uint64_t frames =
        (uint64_t)tree_call(tree, step->took).frame << 32 | tree_call(tree, step->waits).frame;
    /* Each trace numbers its own frames. */
    return frames ^
           (uintptr_t)tree_thread(tree, step->thread)->trace * UINT64_C(0x9E3779B97F4A7C15);
}

/* A cycle that is certain is not listed under one that is not. */
static uint64_t doubted_stacks_key(const CallTree *tree, const DeadlockStep *step)
{
    return ~stacks_key(tree, step);
}

static uint64_t gated_stacks_key(const CallTree *tree, const DeadlockStep *step)
{
    return stacks_key(tree, step) ^ UINT64_C(1) << 63;
}

static ObjectId find_doubted_lock(const CycleSearch *search, const GArray *steps)
{
    for (guint i = 0; i < steps->len; i++) {
        const DeadlockStep *asker = &g_array_index(steps, DeadlockStep, i);
        const DeadlockStep *holder = &g_array_index(steps, DeadlockStep, (i + 1) % steps->len);
        if (lock_identity_of(search->identities, asker->waits) !=
            lock_identity_of(search->identities, holder->took))
            return holder->held;
    }
    return NO_ID;
}

static void list_cycle(CycleSearch *search)
{
    Context *context = search->context;
    g_autoptr(GArray) steps = ARRAY_OF(DeadlockStep);
    for (guint i = 0; i < search->path->len; i++) {
        const LockOrder *order = assignment_get(search->assignment, i);
        const DeadlockStep step = {
            order->thread, order->from, holds_get(context_holds(context), order->outer).acquire,
            order->to, holds_get(context_holds(context), order->inner).acquire};
        g_array_append_val(steps, step);
    }
    /* This costs about as much as eight steps of the search for each lock. */
    search->budget -= 8 * (int64_t)steps->len;
    if (!g_hash_table_add(search->found, set_of(context->tree, steps, locks_key)))
        return;
    const ObjectId gate = assignment_find_ignored_gate(search->assignment);
    const ObjectId doubted = gate != NO_ID ? gate : find_doubted_lock(search, steps);
    g_autoptr(GBytes) stacks = set_of(context->tree, steps,
                                      gate != NO_ID      ? gated_stacks_key
                                      : doubted == NO_ID ? stacks_key
                                                         : doubted_stacks_key);
    const guint known = GPOINTER_TO_UINT(g_hash_table_lookup(search->samples, stacks));
    const uint32_t count = search->result->list->len, sample = known ? known - 1 : count;
    if (known && search->alike[sample - search->actual] == DEADLOCKS_MAX_ALIKE) {
        search->result->unlisted++;
    } else if (count - search->actual == DEADLOCKS_MAX_ORDERS) {
        search->budget = -1;
    } else {
        g_hash_table_insert(search->samples, g_steal_pointer(&stacks),
                            GUINT_TO_POINTER(sample + 1));
        search->alike[sample - search->actual]++;
        Deadlock *deadlock = deadlocks_add(search->result, DEADLOCK_ORDER);
        g_array_append_vals(deadlock->steps, steps->data, steps->len);
        deadlock->sample = sample;
        deadlock->doubted = doubted;
        deadlock->is_gated = gate != NO_ID;
    }
}

/* The first of a lock's edges that leads to `least` or higher, or the end of them. */
static uint32_t first_edge_to(const Digraph *graph, ObjectId from, ObjectId least)
{
    return BISECT(middle, graph->starts[from], graph->starts[from + 1],
                  graph->targets[middle] < least);
}

static void arrive(CycleSearch *search, ObjectId start, ObjectId lock)
{
    const Digraph *graph = search->graph;
    const uint32_t end = graph->starts[lock + 1];
    PathLock stop = {lock, first_edge_to(graph, lock, start)};
    const bool closes = stop.next < end && graph->targets[stop.next] == start;
    const uint32_t closing = stop.next, length = search->path->len + 1;
    stop.next += closes;
    if (length == search->longest) {
        search->has_longer_paths |= stop.next < end;
        stop.next = end;
    }
    g_array_append_val(search->path, stop);
    search->on_path[lock] = true;
    if (closes && length >= search->shortest &&
        assignment_push(search->assignment, search->edges[closing], true)) {
        list_cycle(search);
        assignment_pop(search->assignment);
    }
}

static void search_from(CycleSearch *search, ObjectId start)
{
    arrive(search, start, start);
    while (search->path->len > 0 && search->budget-- >= 0) {
        PathLock *stop = &g_array_index(search->path, PathLock, search->path->len - 1);
        if (stop->next == search->graph->starts[stop->lock + 1]) {
            search->on_path[stop->lock] = false;
            if (g_array_set_size(search->path, search->path->len - 1)->len > 0)
                assignment_pop(search->assignment);
            continue;
        }
        const uint32_t edge = stop->next++;
        const ObjectId lock = search->graph->targets[edge];
        if (!search->on_path[lock] &&
            assignment_push(search->assignment, search->edges[edge], false))
            arrive(search, start, lock);
    }
}

static void search_in_rounds(CycleSearch *search, const GArray *arcs)
{
    /* Only a lock that a higher one leads to can be the lowest of a cycle. */
    g_autoptr(Bitset) starts = bitset_new(search->graph->nodes);
    for (guint i = 0; i < arcs->len; i++)
        if (g_array_index(arcs, Arc, i).from > g_array_index(arcs, Arc, i).to)
            bitset_add(starts, g_array_index(arcs, Arc, i).to);
    search->longest = 1;
    do {
        search->shortest = search->longest + 1;
        search->longest += search->longest < LONGEST_ALONE_IN_ROUND ? 1 : search->longest;
        search->has_longer_paths = false;
        BITSET_FOR_EACH(start, starts) {
            search_from(search, start);
            if (search->budget < 0) {
                search->result->unsearched_length = search->shortest;
                return;
            }
        }
    } while (search->has_longer_paths);
}

static void gather_edges(const GArray *orders, GArray *arcs, GArray *edges)
{
    for (guint i = 0; i < orders->len; i++) {
        const LockOrder *order = &g_array_index(orders, LockOrder, i);
        if (i == 0 || order[-1].from != order->from || order[-1].to != order->to) {
            g_array_append_vals(arcs, &(Arc){order->from, order->to}, 1);
            g_array_append_vals(edges, &(LockEdge){i, i}, 1);
        }
        g_array_index(edges, LockEdge, edges->len - 1).end++;
    }
}

static GHashTable *bytes_table_new(void)
{
    return g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
}

void deadlocks_add_orders(Deadlocks *deadlocks, Context *context)
{
    g_auto(Orders) orders = orders_find(context);
    deadlocks->too_deep = orders.too_deep;
    g_autoptr(GArray) arcs = ARRAY_OF(Arc);
    g_autoptr(GArray) edges = ARRAY_OF(LockEdge);
    gather_edges(orders.list, arcs, edges);
    g_autoptr(Digraph) graph = digraph_new(objects_count(context_objects(context)), arcs);
    g_autoptr(GArray) path = ARRAY_OF(PathLock);
    g_autofree bool *on_path = g_new0(bool, graph->nodes + 1);
    g_autoptr(GHashTable) found = bytes_table_new();
    g_autoptr(GHashTable) samples = bytes_table_new();
    for (guint i = 0; i < deadlocks->list->len; i++)
        g_hash_table_add(
            found,
            set_of(context->tree, g_array_index(deadlocks->list, Deadlock, i).steps, locks_key));
    CycleSearch search = {.context = context,
                          .result = deadlocks,
                          .graph = graph,
                          .edges = (const LockEdge *)edges->data,
                          .path = path,
                          .on_path = on_path,
                          .found = found,
                          .identities = orders.identities,
                          .samples = samples,
                          .actual = deadlocks->list->len,
                          .budget = BASE_BUDGET + (int64_t)BUDGET_PER_ORDER * orders.list->len};
    g_autoptr(Assignment) assignment = assignment_new(context, &orders, &search.budget);
    search.assignment = assignment;
    search_in_rounds(&search, arcs);
    /* This pass comes second, so that a certain cycle is not listed as doubtful. */
    if (search.budget >= 0 && bitset_next(orders.unproven, 0) != NO_ID) {
        assignment_ignore_unproven(assignment);
        search_in_rounds(&search, arcs);
    }
}
