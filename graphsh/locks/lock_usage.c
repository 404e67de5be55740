#include "graphsh/locks/lock_usage.h"

#include "common/id_table.h"
#include "common/order.h"
#include "graphsh/locks/digraph.h"
#include "graphsh/profile/waiting.h"

struct LockUsage {
    const CallTree *tree;
    const Objects *objects;
    const Holds *holds;
    Waiting *waiting;
    Digraph *calls;   /* from each group to the members that count for it */
    Bitset *used;     /* the locks that the members took */
    GArray *rows;     /* LockTotal */
    uint32_t *places; /* by thread, function or lock: 1 + its index among shares being made, or 0 */
};

/* The hold that counts for a call, or NULL. */
static const Hold *hold_for(const Holds *holds, InvocationId id)
{
    const HoldId begun = holds_begun_by(holds, id), ended = holds_ended_by(holds, id);
    if (begun != NO_ID)
        return holds_get(holds, begun);
    return ended != NO_ID && holds_get(holds, ended)->acquire == NO_ID ? holds_get(holds, ended)
                                                                       : NULL;
}

static LockFigures figures_of(const LockUsage *usage, InvocationId id)
{
    const Hold *hold = hold_for(usage->holds, id);
    if (!hold) {
        const TreeCall call = tree_call(usage->tree, id);
        const uint64_t wait_ns = waiting_ns(usage->waiting, id);
        return (LockFigures){.contended = (call.flags & CALL_WAITED) != 0,
                             .failed = call.flags & CALL_RETURNED &&
                                       !(call.boundary_flags & BOUNDARY_NEVER_TAKES),
                             .wait_ns = wait_ns,
                             .max_wait_ns = wait_ns};
    }
    const uint64_t hold_ns = hold->flags & HOLD_NESTED ? 0 : holds_duration_ns(usage->holds, hold);
    return (LockFigures){.acquired = hold->acquire == id,
                         .retaken = (hold->flags & HOLD_RETAKEN) != 0,
                         .contended = (hold->flags & HOLD_CONTENDED) != 0,
                         .wait_ns = hold->wait_ns,
                         .max_wait_ns = hold->wait_ns,
                         .hold_ns = hold_ns,
                         .max_hold_ns = hold_ns};
}

static void add_figures(LockFigures *sum, LockFigures more)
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

static uint32_t sharer_of(const LockUsage *usage, InvocationId id, ShareKind kind)
{
    return kind == SHARES_BY_THREAD     ? tree_thread_of(usage->tree, id)
           : kind == SHARES_BY_FUNCTION ? objects_user_of(usage->objects, id)
                                        : objects_lock_of(usage->objects, id);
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
    const Digraph *calls = usage->calls;
    const uint32_t group = row->group;
    GArray *shares = ARRAY_OF(LockShare);
    for (uint32_t i = calls->starts[group]; i < calls->starts[group + 1]; i++) {
        const LockShare share = {.id = sharer_of(usage, calls->targets[i], kind)};
        uint32_t *place = &usage->places[share.id];
        if (*place == 0)
            *place = g_array_append_val(shares, share)->len;
        add_figures(&g_array_index(shares, LockShare, *place - 1).figures,
                    figures_of(usage, calls->targets[i]));
    }
    for (guint i = 0; i < shares->len; i++)
        usage->places[g_array_index(shares, LockShare, i).id] = 0;
    g_array_sort(shares, compare_shares);
    return shares;
}

/* From each group to those of `members` that count for it. */
static Digraph *find_calls(const LockUsage *usage, const Bitset *members, const uint32_t *groups)
{
    g_autoptr(GArray) arcs = ARRAY_OF(Arc);
    BITSET_FOR_EACH(id, members) {
        const ObjectId lock = objects_lock_of(usage->objects, id);
        if (lock == NO_ID || groups[lock] == NO_ID)
            continue;
        const bool counts =
            hold_for(usage->holds, id) || (holds_ended_by(usage->holds, id) == NO_ID &&
                                           role_takes_lock(tree_role_of(usage->tree, id)));
        if (counts)
            g_array_append_vals(arcs, &(Arc){groups[lock], id}, 1);
    }
    return digraph_new(objects_count(usage->objects), arcs);
}

/* The same for all the calls that are known to be on a lock of those calls. */
static Digraph *find_all_calls(const LockUsage *usage, const LockIdentities *identities,
                               const Digraph *calls, const uint32_t *groups)
{
    g_autoptr(Bitset) used = bitset_new(lock_identities_count(identities));
    for (uint32_t i = 0; i < calls->starts[calls->nodes]; i++)
        bitset_add(used, lock_identity_of(identities, calls->targets[i]));
    const uint32_t count = tree_summary(usage->tree)->invocations;
    g_autoptr(Bitset) on_those = bitset_new(count);
    for (InvocationId id = 0; id < count; id++)
        if (objects_lock_of(usage->objects, id) != NO_ID &&
            bitset_has(used, lock_identity_of(identities, id)))
            bitset_add(on_those, id);
    return find_calls(usage, on_those, groups);
}

static uint32_t count_threads(LockUsage *usage, const Digraph *calls, uint32_t group)
{
    uint32_t count = 0;
    for (uint32_t i = calls->starts[group]; i < calls->starts[group + 1]; i++)
        count += usage->places[tree_thread_of(usage->tree, calls->targets[i])]++ == 0;
    for (uint32_t i = calls->starts[group]; i < calls->starts[group + 1]; i++)
        usage->places[tree_thread_of(usage->tree, calls->targets[i])] = 0;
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

static void sum_by_lock(LockUsage *usage, LockFigures *sums)
{
    const Digraph *calls = usage->calls;
    /* In order of time, which is that of the holds in memory. */
    g_autoptr(Bitset) counted = bitset_new(tree_summary(usage->tree)->invocations);
    for (uint32_t i = 0; i < calls->starts[calls->nodes]; i++)
        bitset_add(counted, calls->targets[i]);
    BITSET_FOR_EACH(id, counted) {
        const ObjectId lock = objects_lock_of(usage->objects, id);
        bitset_add(usage->used, lock);
        add_figures(&sums[lock], figures_of(usage, id));
    }
}

/* `all_calls` is NULL if they are the members'. */
static void add_rows(LockUsage *usage, const uint32_t *groups, const Digraph *all_calls)
{
    g_autofree LockFigures *sums = g_new0(LockFigures, usage->calls->nodes + 1);
    g_autofree uint32_t *row_of = g_new0(uint32_t, usage->calls->nodes + 1); /* by group; plus 1 */
    sum_by_lock(usage, sums);
    BITSET_FOR_EACH(lock, usage->used) {
        const uint32_t group = groups[lock];
        if (row_of[group] == 0) {
            const uint32_t threads = count_threads(usage, usage->calls, group);
            const LockTotal row = {.group = group,
                                   .lock = lock,
                                   .threads = threads,
                                   .all_threads = all_calls ? count_threads(usage, all_calls, group)
                                                            : threads};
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

LockUsage *lock_usage_new(Context *context, const LockIdentities *identities, const Bitset *members,
                          const uint32_t *groups)
{
    const TreeSummary *summary = tree_summary(context->tree);
    const uint32_t places =
        MAX(objects_count(context_objects(context)), MAX(summary->threads, summary->functions));
    LockUsage *usage = g_new(LockUsage, 1);
    *usage = (LockUsage){context->tree,
                         context_objects(context),
                         context_holds(context),
                         waiting_new(context->tree, WAITING_FOR_LOCKS),
                         NULL,
                         bitset_new(objects_count(context_objects(context))),
                         ARRAY_OF(LockTotal),
                         g_new0(uint32_t, places + 1)};
    usage->calls = find_calls(usage, members, groups);
    const bool is_whole = bitset_count(members) == summary->invocations;
    g_autoptr(Digraph) all_calls =
        is_whole ? NULL : find_all_calls(usage, identities, usage->calls, groups);
    add_rows(usage, groups, all_calls);
    return usage;
}

void lock_usage_free(LockUsage *usage)
{
    waiting_free(usage->waiting);
    digraph_free(usage->calls);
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
