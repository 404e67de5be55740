#include "graphsh/locks/lock_usage.h"

#include "common/cache_place.h"
#include "common/id_table.h"
#include "common/order.h"
#include "graphsh/locks/digraph.h"
#include "graphsh/profile/waiting.h"

enum { RECENT_BITS = 12 };

/* What one thread did with one lock from one function. */
typedef struct {
    ObjectId lock;
    TreeThreadId thread;
    TreeFunctionId function;
    InvocationId first; /* of its members */
    LockFigures figures;
} LockCell;

struct LockUsage {
    const CallTree *tree;
    const Objects *objects;
    const Holds *holds;
    GArray *cells;    /* LockCell, in order of their first members */
    Digraph *groups;  /* from each group to its cells */
    Bitset *used;     /* the locks that the members took */
    GArray *rows;     /* LockTotal */
    uint32_t *places; /* by thread, function or lock: 1 + its index among shares being made, or 0 */
};

/* Finds a cell's index, or adds the cell. */
typedef struct {
    GArray *cells;
    uint32_t *firsts;   /* by lock, or NO_ID */
    GHashTable *others; /* by lock, and thread with function */
    uint32_t *recent;   /* a cache in front of that */
} CellIndex;

static CellIndex cell_index_new(uint32_t locks)
{
    return (CellIndex){ARRAY_OF(LockCell), no_ids_new(locks), id_table_new(),
                       no_ids_new(1 << RECENT_BITS)};
}

static void cell_index_clear(CellIndex *index)
{
    g_array_unref(index->cells);
    g_free(index->firsts);
    g_hash_table_unref(index->others);
    g_free(index->recent);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CellIndex, cell_index_clear)

static inline bool is_cell(const CellIndex *index, uint32_t at, ObjectId lock, TreeThreadId thread,
                           TreeFunctionId function)
{
    const LockCell *cells = (LockCell *)index->cells->data;
    return at != NO_ID && cells[at].lock == lock && cells[at].function == function &&
           cells[at].thread == thread;
}

static uint32_t find_or_add_cell(CellIndex *index, ObjectId lock, TreeThreadId thread,
                                 TreeFunctionId function)
{
    const LockCell wanted = {lock, thread, function, NO_ID, {0}};
    const uint64_t user = (uint64_t)thread << 32 | function;
    if (index->firsts[lock] == NO_ID)
        return index->firsts[lock] = g_array_append_val(index->cells, wanted)->len - 1;
    if (is_cell(index, index->firsts[lock], lock, thread, function))
        return index->firsts[lock];
    uint32_t at = id_table_get(index->others, lock, user);
    if (at == NO_ID) {
        at = g_array_append_val(index->cells, wanted)->len - 1;
        id_table_set(index->others, lock, user, at);
    }
    return at;
}

static inline LockCell *find_cell(CellIndex *index, ObjectId lock, TreeThreadId thread,
                                  TreeFunctionId function)
{
    const uint64_t key = ((uint64_t)thread << 40) + ((uint64_t)function << 20) + lock;
    uint32_t *recent = &index->recent[cache_place(key, RECENT_BITS)];
    if (G_UNLIKELY(!is_cell(index, *recent, lock, thread, function)))
        *recent = find_or_add_cell(index, lock, thread, function);
    return &g_array_index(index->cells, LockCell, *recent);
}

/* Whether a call on a lock counts. If so, sets the hold that counts for it, or else NO_ID. */
static inline bool counts(const Holds *holds, InvocationId id, HoldId *hold)
{
    *hold = holds_entry_of(holds, id);
    if (*hold == NO_ID)
        return role_takes_lock(tree_role_of(holds->tree, id));
    const InvocationId acquire = holds_get(holds, *hold).acquire;
    return acquire == id || acquire == NO_ID;
}

/* Of a call that began no hold. `waiting` is made when it is first needed. */
static LockFigures figures_of_attempt(const CallTree *tree, Waiting **waiting, InvocationId id)
{
    const TreeCall call = tree_call(tree, id);
    if (call.flags & CALL_TIMED && !*waiting)
        *waiting = waiting_new(tree, WAITING_FOR_LOCKS);
    const uint64_t wait_ns = call.flags & CALL_TIMED ? waiting_ns(*waiting, id) : 0;
    return (LockFigures){.contended = (call.flags & CALL_WAITED) != 0,
                         .failed = call.flags & CALL_RETURNED &&
                                   !(call.boundary_flags & BOUNDARY_NEVER_TAKES),
                         .wait_ns = wait_ns,
                         .max_wait_ns = wait_ns};
}

__attribute__((always_inline)) static inline LockFigures figures_of_hold(const Holds *holds,
                                                                         HoldId id)
{
    const Hold hold = holds_get(holds, id);
    const uint64_t hold_ns = hold.flags & HOLD_NESTED ? 0 : holds_duration_ns(holds, &hold);
    return (LockFigures){.acquired = hold.acquire != NO_ID,
                         .retaken = (hold.flags & HOLD_RETAKEN) != 0,
                         .contended = (hold.flags & HOLD_CONTENDED) != 0,
                         .wait_ns = hold.wait_ns,
                         .max_wait_ns = hold.wait_ns,
                         .hold_ns = hold_ns,
                         .max_hold_ns = hold_ns};
}

static inline void add_figures(LockFigures *sum, LockFigures more)
{
    sum->acquired += more.acquired;
    sum->retaken += more.retaken;
    sum->contended += more.contended;
    sum->failed += more.failed;
    sum->wait_ns += more.wait_ns;
    sum->hold_ns += more.hold_ns;
    sum->max_wait_ns = MAX(sum->max_wait_ns, more.max_wait_ns);
    sum->max_hold_ns = MAX(sum->max_hold_ns, more.max_hold_ns);
}

static uint32_t sharer_of(const LockCell *cell, ShareKind kind)
{
    return kind == SHARES_BY_THREAD     ? cell->thread
           : kind == SHARES_BY_FUNCTION ? cell->function
                                        : cell->lock;
}

static int compare_figures(const LockFigures *a, const LockFigures *b)
{
    return COMPARE(b->wait_ns, a->wait_ns) ?: COMPARE(b->acquired, a->acquired);
}

static int compare_shares(const void *left, const void *right)
{
    return compare_figures(&((const LockShare *)left)->figures,
                           &((const LockShare *)right)->figures);
}

GArray *lock_usage_shares(LockUsage *usage, const LockTotal *row, ShareKind kind)
{
    const Digraph *groups = usage->groups;
    GArray *shares = ARRAY_OF(LockShare);
    for (uint32_t i = groups->starts[row->group]; i < groups->starts[row->group + 1]; i++) {
        const LockCell *cell = &g_array_index(usage->cells, LockCell, groups->targets[i]);
        const LockShare share = {.id = sharer_of(cell, kind)};
        uint32_t *place = &usage->places[share.id];
        if (*place == 0)
            *place = g_array_append_val(shares, share)->len;
        add_figures(&g_array_index(shares, LockShare, *place - 1).figures, cell->figures);
    }
    for (guint i = 0; i < shares->len; i++)
        usage->places[g_array_index(shares, LockShare, i).id] = 0;
    g_array_sort(shares, compare_shares);
    return shares;
}

typedef struct {
    const LockUsage *usage;
    const LockIdentities *identities;
    const uint32_t *groups;
    CellIndex *index;
    Bitset *calls; /* the members that are still to be summed */
    Bitset *taken; /* the identities of the locks that have cells */
} MemberSums;

__attribute__((always_inline)) static inline LockFigures *
figures_for(const MemberSums *sums, InvocationId id, ObjectId lock)
{
    bitset_add(sums->taken, lock_identity_of(sums->identities, id));
    const TreeFunctionId user = objects_user_of(sums->usage->objects, id);
    LockCell *cell = find_cell(sums->index, lock, tree_thread_of(sums->usage->tree, id), user);
    cell->first = MIN(cell->first, id);
    return &cell->figures;
}

/* Most calls begin or end a plain hold, and it is quicker to go from those to their calls. */
static void sum_plain_holds(const MemberSums *sums)
{
    const Holds *holds = sums->usage->holds;
    for (HoldId id = 0; id < holds_count(holds); id++) {
        const StoredHold stored = holds->all[id];
        if (stored.acquire == NO_ID || !bitset_has(sums->calls, stored.acquire))
            continue;
        bitset_remove(sums->calls, stored.acquire);
        bitset_remove(sums->calls, stored.release);
        const ObjectId lock = objects_of_non_wait(holds->objects, stored.acquire);
        if (sums->groups[lock] == NO_ID)
            continue;
        const LockFigures figures = figures_of_hold(holds, id);
        add_figures(figures_for(sums, stored.acquire, lock), figures);
    }
}

static void sum_other_calls(const MemberSums *sums)
{
    const LockUsage *usage = sums->usage;
    g_autoptr(Waiting) waiting = NULL;
    BitsetWalk walk = bitset_walk(sums->calls);
    for (InvocationId id; bitset_walk_next(&walk, &id);) {
        const ObjectId lock = objects_lock_of(usage->objects, id);
        HoldId hold;
        if (lock == NO_ID || sums->groups[lock] == NO_ID || !counts(usage->holds, id, &hold))
            continue;
        add_figures(figures_for(sums, id, lock), hold == NO_ID
                                                     ? figures_of_attempt(usage->tree, &waiting, id)
                                                     : figures_of_hold(usage->holds, hold));
    }
}

static int compare_first_members(const void *left, const void *right)
{
    const LockCell *a = left, *b = right;
    return COMPARE(a->first, b->first);
}

/* Of LockCell. Adds the identities of the members' locks to `taken`. */
static GArray *sum_members(const LockUsage *usage, const LockIdentities *identities,
                           const Bitset *members, const uint32_t *groups, Bitset *taken)
{
    g_auto(CellIndex) index = cell_index_new(objects_count(usage->objects));
    g_autoptr(Bitset) calls = bitset_copy(members);
    bitset_intersect(calls, tree_recorded_calls(usage->tree));
    const MemberSums sums = {usage, identities, groups, &index, calls, taken};
    sum_plain_holds(&sums);
    sum_other_calls(&sums);
    g_array_sort(index.cells, compare_first_members);
    return g_array_ref(index.cells);
}

/* Of LockCell, with only their locks and threads: those of all calls on the locks in `taken`. */
static GArray *list_all_takers(const LockUsage *usage, const LockIdentities *identities,
                               const Bitset *taken)
{
    g_auto(CellIndex) index = cell_index_new(objects_count(usage->objects));
    BitsetWalk calls = bitset_walk(tree_recorded_calls(usage->tree));
    for (InvocationId id; bitset_walk_next(&calls, &id);) {
        const ObjectId lock = objects_lock_of(usage->objects, id);
        HoldId hold;
        if (lock != NO_ID && bitset_has(taken, lock_identity_of(identities, id)) &&
            counts(usage->holds, id, &hold))
            find_cell(&index, lock, tree_thread_of(usage->tree, id), NO_ID);
    }
    return g_array_ref(index.cells);
}

/* From each group to its cells. */
static Digraph *group_cells(const LockUsage *usage, const GArray *cells, const uint32_t *groups)
{
    g_autoptr(GArray) arcs = g_array_sized_new(false, false, sizeof(Arc), cells->len);
    for (guint i = 0; i < cells->len; i++)
        g_array_append_vals(arcs, &(Arc){groups[g_array_index(cells, LockCell, i).lock], i}, 1);
    return digraph_new(objects_count(usage->objects), arcs);
}

static uint32_t count_threads(LockUsage *usage, const GArray *cells, const Digraph *groups,
                              uint32_t group)
{
    uint32_t count = 0;
    for (uint32_t i = groups->starts[group]; i < groups->starts[group + 1]; i++)
        count += usage->places[g_array_index(cells, LockCell, groups->targets[i]).thread]++ == 0;
    for (uint32_t i = groups->starts[group]; i < groups->starts[group + 1]; i++)
        usage->places[g_array_index(cells, LockCell, groups->targets[i]).thread] = 0;
    return count;
}

static int compare_rows(const void *left, const void *right)
{
    const LockTotal *a = left, *b = right;
    if (a->figures.wait_ns != b->figures.wait_ns)
        return COMPARE(b->figures.wait_ns, a->figures.wait_ns);
    if ((a->all_threads > 1) != (b->all_threads > 1))
        return COMPARE(b->all_threads, a->all_threads);
    return COMPARE(b->figures.acquired, a->figures.acquired);
}

/* `all_cells` has every thread that is known to have taken the members' locks. */
static void add_rows(LockUsage *usage, const uint32_t *groups, const GArray *all_cells)
{
    const uint32_t locks = objects_count(usage->objects);
    g_autofree LockFigures *sums = g_new0(LockFigures, locks + 1);
    g_autofree uint32_t *row_of = g_new0(uint32_t, locks + 1); /* by group; plus 1 */
    g_autoptr(Digraph) all_groups = group_cells(usage, all_cells, groups);
    FOR_EACH(const LockCell, cell, usage->cells) {
        bitset_add(usage->used, cell->lock);
        add_figures(&sums[cell->lock], cell->figures);
    }
    BITSET_FOR_EACH(lock, usage->used) {
        const uint32_t group = groups[lock];
        if (row_of[group] == 0) {
            const LockTotal row = {
                .group = group,
                .lock = lock,
                .threads = count_threads(usage, usage->cells, usage->groups, group),
                .all_threads = count_threads(usage, all_cells, all_groups, group)};
            row_of[group] = g_array_append_val(usage->rows, row)->len;
        }
        LockTotal *row = &g_array_index(usage->rows, LockTotal, row_of[group] - 1);
        row->locks++;
        add_figures(&row->figures, sums[lock]);
        if (compare_figures(&sums[lock], &sums[row->lock]) < 0)
            row->lock = lock;
    }
    g_array_sort(usage->rows, compare_rows);
}

LockUsage *lock_usage_new(Context *context, const Bitset *members, const uint32_t *groups)
{
    const TreeSummary *summary = tree_summary(context->tree);
    const Objects *objects = context_objects(context);
    const LockIdentities *identities = context_lock_identities(context);
    const uint32_t places = MAX(objects_count(objects), MAX(summary->threads, summary->functions));
    LockUsage *usage = g_new(LockUsage, 1);
    *usage = (LockUsage){.tree = context->tree,
                         .objects = objects,
                         .holds = context_holds(context),
                         .used = bitset_new(objects_count(objects)),
                         .rows = ARRAY_OF(LockTotal),
                         .places = g_new0(uint32_t, places + 1)};
    g_autoptr(Bitset) taken = bitset_new(identities->count);
    usage->cells = sum_members(usage, identities, members, groups, taken);
    usage->groups = group_cells(usage, usage->cells, groups);
    g_autoptr(GArray) all_cells = bitset_count(members) == summary->invocations
                                      ? g_array_ref(usage->cells)
                                      : list_all_takers(usage, identities, taken);
    add_rows(usage, groups, all_cells);
    return usage;
}

void lock_usage_free(LockUsage *usage)
{
    g_array_unref(usage->cells);
    digraph_free(usage->groups);
    g_array_unref(usage->rows);
    g_free(usage->used);
    g_free(usage->places);
    g_free(usage);
}

uint32_t lock_usage_count(const LockUsage *usage)
{
    return usage->rows->len;
}

const LockTotal *lock_usage_get(const LockUsage *usage, uint32_t index)
{
    return &g_array_index(usage->rows, LockTotal, index);
}

const Bitset *lock_usage_locks(const LockUsage *usage)
{
    return usage->used;
}

uint32_t *lock_groups_single(const Objects *objects)
{
    uint32_t *groups = g_new(uint32_t, objects_count(objects) + 1);
    for (ObjectId id = 0; id < objects_count(objects); id++)
        groups[id] = id;
    return groups;
}

uint32_t *lock_groups_alike(Context *context)
{
    uint32_t *groups = lock_groups_single(context_objects(context));
    g_autoptr(GHashTable) firsts = id_table_new();
    for (ObjectId id = 0; id < objects_count(context_objects(context)); id++) {
        const Object *object = objects_get(context_objects(context), id);
        const uintptr_t image = (uintptr_t)lock_owning_image(context, id);
        const ObjectId first = id_table_get(firsts, image, (uintptr_t)object->stem);
        if (first == NO_ID)
            id_table_set(firsts, image, (uintptr_t)object->stem, id);
        else
            groups[id] = first;
    }
    return groups;
}
