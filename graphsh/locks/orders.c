/* A thread with n locks has n² orders, so they are found in two passes. The first joins each lock
 * only to the one taken before it, which leaves the same locks leading to each other. The second
 * looks at the whole of what was held, but only within the components of that graph. A program that
 * keeps to one order has none. */
#include "graphsh/locks/orders.h"

#include "common/id_table.h"
#include "common/order.h"
#include "graphsh/locks/digraph.h"

#define SEVERAL (NO_ID - 1)

/* The threads that were seen in one situation. */
typedef struct {
    uint32_t count;
    TreeThreadId first;
} ThreadsSeen;

typedef struct {
    const CallTree *tree;
    const Holds *holds;
    uint32_t locks;
    TreeThreadId *takers;  /* by lock: the only one, or SEVERAL */
    GArray *unseen;        /* HoldId, by start: those whose acquisition is not in the trace */
    HoldId *tops;          /* by thread: its latest hold, from which `below` leads to the others */
    HoldId *below;         /* by hold. Those that have ended are dropped when they are met */
    LockIdentity *held_as; /* by lock: the identity of the first hold of it that is in an order */
    GArray *arcs;
    uint32_t *components, *sizes; /* by lock; by component */
    /* A situation is a list of locks. One of a single lock is numbered by that; a longer one is
     * found by the number of all but its last. */
    GHashTable *situations;
    GArray *seen;         /* ThreadsSeen, by situation of two locks or more */
    GHashTable *recorded; /* the later ones, by situation and thread */
    Orders result;
} OrderFinder;

static int compare_starts(const void *left, const void *right, void *holds)
{
    const uint64_t a = holds_get(holds, *(const HoldId *)left).start_ns;
    const uint64_t b = holds_get(holds, *(const HoldId *)right).start_ns;
    return COMPARE(a, b);
}

static void survey(OrderFinder *finder)
{
    for (HoldId id = 0, count = holds_count(finder->holds); id < count; id++) {
        const Hold hold = holds_get(finder->holds, id);
        TreeThreadId *taker = &finder->takers[hold.lock];
        *taker = *taker == NO_ID || *taker == hold.thread ? hold.thread : SEVERAL;
        if (hold.acquire == NO_ID && hold.start_ns < hold.end_ns)
            g_array_append_val(finder->unseen, id);
    }
    g_array_sort_with_data(finder->unseen, compare_starts, (void *)finder->holds);
}

/* Times may be equal, so the order of a thread's own calls decides. */
static inline bool lasts_until(const Hold hold, const Hold *later)
{
    if (hold.release == NO_ID || later->acquire == NO_ID)
        return hold.end_ns > later->start_ns;
    return hold.end_ns >= later->start_ns && hold.release > later->acquire;
}

static HoldId first_lasting(const OrderFinder *finder, HoldId id, const Hold *later)
{
    while (id != NO_ID && !lasts_until(holds_get(finder->holds, id), later))
        id = finder->below[id];
    return id;
}

typedef void (*Visitor)(OrderFinder *finder, HoldId id);

/* A lock that only one thread takes can neither be in a cycle nor guard one. */
static void stack_up(OrderFinder *finder, HoldId id, Visitor visit)
{
    const Hold hold = holds_get(finder->holds, id);
    if (hold.flags & HOLD_NESTED || finder->takers[hold.lock] != SEVERAL)
        return;
    finder->below[id] = first_lasting(finder, finder->tops[hold.thread], &hold);
    finder->tops[hold.thread] = id;
    if (finder->below[id] != NO_ID)
        visit(finder, id);
}

/* Visits each hold that began within another. */
static void replay(OrderFinder *finder, Visitor visit)
{
    for (TreeThreadId id = 0; id < tree_summary(finder->tree)->threads; id++)
        finder->tops[id] = NO_ID;
    const HoldId *unseen = (const HoldId *)finder->unseen->data;
    guint next = 0;
    for (HoldId id = 0, count = holds_count(finder->holds); id < count; id++) {
        const Hold hold = holds_get(finder->holds, id);
        if (hold.acquire == NO_ID)
            continue;
        while (next < finder->unseen->len &&
               holds_get(finder->holds, unseen[next]).start_ns <= hold.start_ns)
            stack_up(finder, unseen[next++], visit);
        stack_up(finder, id, visit);
    }
}

static void add_arc(OrderFinder *finder, HoldId id)
{
    const Arc arc = {holds_get(finder->holds, finder->below[id]).lock,
                     holds_get(finder->holds, id).lock};
    g_array_append_val(finder->arcs, arc);
}

/* Consumes the arcs, and returns whether they have a cycle. */
static bool find_components(OrderFinder *finder)
{
    g_autoptr(Digraph) graph = digraph_new(finder->locks, finder->arcs);
    g_array_set_size(finder->arcs, 0);
    g_free(finder->components);
    finder->components = digraph_components(graph);
    memset(finder->sizes, 0, finder->locks * sizeof *finder->sizes);
    bool has_cycle = false;
    for (ObjectId lock = 0; lock < finder->locks; lock++)
        has_cycle |= ++finder->sizes[finder->components[lock]] > 1;
    return has_cycle;
}

static bool would_wait_for_ever(const OrderFinder *finder, const Hold *hold)
{
    return hold->acquire != NO_ID &&
           (hold->flags & HOLD_RETAKEN || !(tree_call(finder->tree, hold->acquire).boundary_flags &
                                            (BOUNDARY_TRY | BOUNDARY_TIMED)));
}

static HeldLock held_by(const OrderFinder *finder, HoldId id)
{
    const Hold hold = holds_get(finder->holds, id);
    return (HeldLock){hold.lock, (hold.flags & HOLD_SHARED) != 0};
}

static uint32_t key_of(HeldLock held)
{
    return held.lock << 1 | held.shared;
}

/* A cycle has no more threads than its component has locks, so further ones add nothing. */
static bool adds_thread(OrderFinder *finder, const HeldLock *locks, uint32_t count,
                        TreeThreadId thread)
{
    const uint32_t singles = 2 * finder->locks;
    uint32_t situation = key_of(locks[count - 1]);
    for (uint32_t i = count - 1; i-- > 0;) {
        const uint32_t outer = situation;
        situation = id_table_get(finder->situations, outer, key_of(locks[i]));
        if (situation == NO_ID) {
            situation = singles + finder->seen->len;
            g_array_append_vals(finder->seen, &(ThreadsSeen){0, NO_ID}, 1);
            id_table_set(finder->situations, outer, key_of(locks[i]), situation);
        }
    }
    ThreadsSeen *seen = &g_array_index(finder->seen, ThreadsSeen, situation - singles);
    if (seen->count == 0) {
        *seen = (ThreadsSeen){1, thread};
        return true;
    }
    if (seen->first == thread || seen->count == finder->sizes[finder->components[locks[0].lock]] ||
        id_table_get(finder->recorded, situation, thread) != NO_ID)
        return false;
    id_table_set(finder->recorded, situation, thread, seen->count++);
    return true;
}

static void check_identity(OrderFinder *finder, HoldId id)
{
    const Hold hold = holds_get(finder->holds, id);
    if (hold.acquire == NO_ID && hold.release == NO_ID)
        return;
    const LockIdentity identity = lock_identity_of_hold(finder->result.identities, &hold);
    if (finder->held_as[hold.lock] == NO_ID)
        finder->held_as[hold.lock] = identity;
    else if (finder->held_as[hold.lock] != identity)
        bitset_add(finder->result.unproven, hold.lock);
}

static void add_orders(OrderFinder *finder, HoldId id)
{
    const Hold hold = holds_get(finder->holds, id);
    const uint32_t component = finder->components[hold.lock];
    if (finder->sizes[component] == 1 || !would_wait_for_ever(finder, &hold))
        return;
    HoldId ids[1 + DEADLOCKS_MAX_HELD];
    HeldLock locks[1 + DEADLOCKS_MAX_HELD];
    locks[0] = held_by(finder, id);
    uint32_t count = 1;
    for (HoldId at = finder->below[id]; at != NO_ID; at = finder->below[at]) {
        if (count == G_N_ELEMENTS(ids)) {
            finder->result.too_deep++;
            return;
        }
        check_identity(finder, at);
        ids[count] = at;
        locks[count++] = held_by(finder, at);
        finder->below[at] = first_lasting(finder, finder->below[at], &hold);
    }
    if (!adds_thread(finder, locks, count, hold.thread))
        return;
    const uint32_t held = finder->result.held->len;
    g_array_append_vals(finder->result.held, locks + 1, count - 1);
    for (uint32_t i = 1; i < count; i++) {
        const LockOrder order = {locks[i].lock,   hold.lock,       ids[i], id,       hold.thread,
                                 locks[i].shared, locks[0].shared, held,   count - 1};
        /* Of a hold from before the trace, it is not known whether it was for reading. */
        if (finder->components[order.from] == component && order.from != order.to &&
            holds_get(finder->holds, order.outer).acquire != NO_ID)
            g_array_append_val(finder->result.list, order);
    }
}

static bool is_gated_by(const Orders *orders, const LockOrder *order, ObjectId lock)
{
    for (uint32_t i = 0; i < order->held_count; i++) {
        const HeldLock *held = &g_array_index(orders->held, HeldLock, order->held + i);
        if (held->lock == lock)
            return !held->shared && !bitset_has(orders->unproven, lock);
    }
    return false;
}

/* What all the orders of one component have in common. */
typedef struct {
    const LockOrder *first;
    uint64_t gates; /* a bit for each of the first's locks that surely keeps all of them apart */
    bool has_other_thread;
} CommonPart;
G_STATIC_ASSERT(DEADLOCKS_MAX_HELD <= 64);

static void liken(const Orders *orders, CommonPart *common, const LockOrder *order)
{
    if (!common->first)
        *common = (CommonPart){order, UINT64_MAX >> (64 - order->held_count), false};
    common->has_other_thread |= order->thread != common->first->thread;
    for (uint64_t rest = common->gates; rest; rest &= rest - 1) {
        const uint32_t i = (uint32_t)__builtin_ctzll(rest);
        if (!is_gated_by(orders, order,
                         g_array_index(orders->held, HeldLock, common->first->held + i).lock))
            common->gates &= ~(UINT64_C(1) << i);
    }
}

static int compare_orders(const void *left, const void *right)
{
    const LockOrder *a = left, *b = right;
    return COMPARE(a->from, b->from) ?: COMPARE(a->to, b->to);
}

/* Drops cycles that only try-locks closed, and components that cannot deadlock. */
static void prune(OrderFinder *finder)
{
    GArray *all = finder->result.list;
    for (guint i = 0; i < all->len; i++) {
        const Arc arc = {g_array_index(all, LockOrder, i).from,
                         g_array_index(all, LockOrder, i).to};
        g_array_append_val(finder->arcs, arc);
    }
    find_components(finder);
    const uint32_t *components = finder->components;
    g_autofree CommonPart *likenesses = g_new0(CommonPart, finder->locks);
    for (guint i = 0; i < all->len; i++) {
        const LockOrder *order = &g_array_index(all, LockOrder, i);
        if (components[order->from] == components[order->to])
            liken(&finder->result, &likenesses[components[order->from]], order);
    }
    guint kept = 0;
    for (guint i = 0; i < all->len; i++) {
        const LockOrder order = g_array_index(all, LockOrder, i);
        const CommonPart *common = &likenesses[components[order.from]];
        if (components[order.from] == components[order.to] && common->has_other_thread &&
            !common->gates)
            g_array_index(all, LockOrder, kept++) = order;
    }
    g_array_sort(g_array_set_size(all, kept), compare_orders);
}

static void finder_clear(OrderFinder *finder)
{
    g_free(finder->takers);
    g_array_unref(finder->unseen);
    g_free(finder->tops);
    g_free(finder->below);
    g_free(finder->held_as);
    g_array_unref(finder->arcs);
    g_free(finder->components);
    g_free(finder->sizes);
    g_hash_table_unref(finder->situations);
    g_array_unref(finder->seen);
    g_hash_table_unref(finder->recorded);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OrderFinder, finder_clear)

Orders orders_find(Context *context)
{
    const uint32_t locks = objects_count(context_objects(context));
    g_auto(OrderFinder) finder = {
        .tree = context->tree,
        .holds = context_holds(context),
        .locks = locks,
        .takers = no_ids_new(locks),
        .unseen = ARRAY_OF(HoldId),
        .tops = g_new0(HoldId, tree_summary(context->tree)->threads + 1),
        .below = g_new0(HoldId, holds_count(context_holds(context)) + 1),
        .held_as = no_ids_new(locks),
        .arcs = ARRAY_OF(Arc),
        .sizes = g_new0(uint32_t, locks + 1),
        .situations = id_table_new(),
        .seen = ARRAY_OF(ThreadsSeen),
        .recorded = id_table_new(),
        .result = {ARRAY_OF(LockOrder), ARRAY_OF(HeldLock), 0, NULL, bitset_new(locks)},
    };
    survey(&finder);
    replay(&finder, add_arc);
    if (find_components(&finder)) {
        finder.result.identities = context_lock_identities(context);
        replay(&finder, add_orders);
        prune(&finder);
    }
    return finder.result;
}

void orders_clear(Orders *orders)
{
    g_array_unref(orders->list);
    g_array_unref(orders->held);
    g_free(orders->unproven);
}
