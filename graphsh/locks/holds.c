#include "graphsh/locks/holds.h"

#include "common/id_table.h"
#include "common/order.h"
#include "graphsh/locks/own_holds.h"

#include <errno.h>

struct Holds {
    const Stalls *stalls;
    GArray *holds;
    uint32_t *entries;    /* by invocation: 1 + the hold that it began, or else ended; or 0 */
    GHashTable *given_up; /* the hold that a condition wait ended, if it began another */
    HoldId *by_lock;      /* those not nested: by lock, then id */
    uint32_t *starts;     /* by lock: where its part of `by_lock` starts */
    GArray *waiters;      /* InvocationId: the calls that only a hold shows to have waited */
};

typedef struct {
    HoldId holder;       /* the innermost hold of whoever took it last, until that ends */
    uint32_t others;     /* how many more threads it has in HoldFinder.others */
    uint64_t changed_ns; /* when it was last taken or given up */
    uint64_t end_ns;     /* of the lock itself */
} LockState;

typedef struct {
    const CallTree *tree;
    const Objects *objects;
    const Coverage *coverage;
    Holds *result;
    LockState *locks;
    /* By lock and thread, the innermost open hold that is not `holder`: a reader's, or one whose
     * release was stamped just after the next thread took the lock. */
    GHashTable *others;
    GSequence *due;     /* Hold: those whose call has begun, and returns later */
    uint64_t due_ns;    /* the start of the first of those */
    GHashTable *began;  /* by Trace: its first lock call, before which none may have been watched */
    const Trace *trace; /* of the latest call */
    OwnHolds *own;
} HoldFinder;

static Hold *hold_at(const Holds *holds, HoldId id)
{
    return &g_array_index(holds->holds, Hold, id);
}

static HoldId add_hold(Holds *holds, const Hold *hold)
{
    return g_array_append_vals(holds->holds, hold, 1)->len - 1;
}

/* Takes a thread's innermost open hold of a lock out of the finder's state. */
static HoldId take_out(HoldFinder *finder, ObjectId lock, TreeThreadId thread)
{
    LockState *state = &finder->locks[lock];
    HoldId id = state->holder;
    if (id != NO_ID && hold_at(finder->result, id)->thread == thread) {
        state->holder = NO_ID;
        return id;
    }
    id = state->others ? id_table_get(finder->others, lock, thread) : NO_ID;
    if (id != NO_ID) {
        id_table_set(finder->others, lock, thread, NO_ID);
        state->others--;
    }
    return id;
}

static void make_holder(HoldFinder *finder, HoldId id, uint64_t now_ns)
{
    const Hold *hold = hold_at(finder->result, id);
    LockState *state = &finder->locks[hold->lock];
    if (state->holder != NO_ID) {
        Hold *former = hold_at(finder->result, state->holder);
        id_table_set(finder->others, hold->lock, former->thread, state->holder);
        state->others++;
        const bool coexist = former->flags & hold->flags & HOLD_SHARED;
        for (; !coexist && former && former->end_ns > now_ns;
             former = former->outer == NO_ID ? NULL : hold_at(finder->result, former->outer))
            former->end_ns = now_ns;
    }
    state->holder = id;
}

static HoldId begin_libc_hold(HoldFinder *finder, Hold hold)
{
    hold.outer = take_out(finder, hold.lock, hold.thread);
    if (hold.outer != NO_ID && hold_at(finder->result, hold.outer)->end_ns >= hold.start_ns)
        hold.flags |= HOLD_NESTED;
    else
        hold.outer = NO_ID;
    const HoldId id = add_hold(finder->result, &hold);
    make_holder(finder, id, hold.start_ns);
    finder->locks[hold.lock].changed_ns = hold.start_ns;
    return id;
}

/* Until its release is found, a hold lasts as long as its thread was recorded. */
static void begin(HoldFinder *finder, Hold hold)
{
    Holds *holds = finder->result;
    const uint64_t limit_ns = MIN(coverage_at(finder->coverage, hold.thread, hold.start_ns).end_ns,
                                  finder->locks[hold.lock].end_ns);
    hold.end_ns = MAX(limit_ns, hold.start_ns);
    const bool is_own = objects_is_own_lock(finder->objects, hold.lock);
    const HoldId id = is_own ? add_hold(holds, &hold) : begin_libc_hold(finder, hold);
    if (is_own)
        own_holds_begin(finder->own, id);
    if (holds->entries[hold.acquire])
        id_table_set(holds->given_up, hold.acquire, 0, holds->entries[hold.acquire] - 1);
    holds->entries[hold.acquire] = id + 1;
}

static HoldId add_unseen_hold(HoldFinder *finder, ObjectId lock, TreeThreadId thread,
                              uint64_t now_ns)
{
    const InvocationId first = GPOINTER_TO_UINT(g_hash_table_lookup(finder->began, finder->trace));
    const uint64_t since_ns = MAX(coverage_at(finder->coverage, thread, now_ns).start_ns,
                                  tree_call(finder->tree, first).start_ns);
    const bool is_untouched = finder->locks[lock].changed_ns <= since_ns;
    return add_hold(finder->result, &(Hold){.lock = lock,
                                            .thread = thread,
                                            .acquire = NO_ID,
                                            .outer = NO_ID,
                                            .start_ns = is_untouched ? since_ns : now_ns});
}

/* Whether an open hold's thread has lost events since, which may have released it. */
static bool may_be_lost(const HoldFinder *finder, HoldId id, uint64_t now_ns)
{
    const Hold *hold = hold_at(finder->result, id);
    if (hold->end_ns >= now_ns)
        return false;
    const Stretch stretch = coverage_at(finder->coverage, hold->thread, hold->start_ns);
    return !stretch.is_last && stretch.end_ns < now_ns;
}

static HoldId end_libc_hold(HoldFinder *finder, InvocationId call, ObjectId lock, uint64_t now_ns)
{
    Holds *holds = finder->result;
    LockState *state = &finder->locks[lock];
    const TreeThreadId thread = tree_thread_of(finder->tree, call);
    HoldId id = take_out(finder, lock, thread);
    /* If a reader holds the lock, this is another, which took it before the trace began. */
    if (id == NO_ID && state->holder != NO_ID &&
        !(hold_at(holds, state->holder)->flags & HOLD_SHARED))
        id = take_out(finder, lock, hold_at(holds, state->holder)->thread);
    if (id == NO_ID || may_be_lost(finder, id, now_ns))
        id = add_unseen_hold(finder, lock, thread, now_ns);
    Hold *hold = hold_at(holds, id);
    hold->release = call;
    hold->end_ns = now_ns;
    if (hold->outer != NO_ID)
        make_holder(finder, hold->outer, now_ns);
    state->changed_ns = now_ns;
    return id;
}

static HoldId release(HoldFinder *finder, InvocationId id, const TreeCall *call, ObjectId lock)
{
    const HoldId ended = objects_is_own_lock(finder->objects, lock)
                             ? own_holds_release(finder->own, id, call, lock)
                             : end_libc_hold(finder, id, lock, call->start_ns);
    finder->result->entries[id] = ended + 1;
    return ended;
}

static int compare_starts(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    const Hold *a = left, *b = right;
    return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->acquire, b->acquire);
}

/* Invocations come in order of their start, but a call that waits takes the lock at its end. */
static void acquire(HoldFinder *finder, InvocationId id, const TreeCall *call, ObjectId lock,
                    bool is_shared)
{
    const bool waited = call->role != ROLE_COND_WAIT && call->flags & CALL_WAITED;
    const Hold hold = {.lock = lock,
                       .thread = tree_thread_of(finder->tree, id),
                       .acquire = id,
                       .release = NO_ID,
                       .flags = (is_shared ? HOLD_SHARED : 0) |
                                (call->role == ROLE_COND_WAIT ? HOLD_RETAKEN : 0) |
                                (waited ? HOLD_CONTENDED : 0),
                       .start_ns = call->end_ns,
                       .wait_ns = waited ? call->end_ns - call->start_ns : 0};
    if (call->end_ns == call->start_ns) {
        begin(finder, hold);
        return;
    }
    g_sequence_insert_sorted(finder->due, g_memdup2(&hold, sizeof hold), compare_starts, NULL);
    finder->due_ns = MIN(finder->due_ns, hold.start_ns);
}

static void begin_those_due(HoldFinder *finder, uint64_t now_ns)
{
    while (finder->due_ns <= now_ns && !g_sequence_is_empty(finder->due)) {
        GSequenceIter *first = g_sequence_get_begin_iter(finder->due);
        GSequenceIter *next = g_sequence_iter_next(first);
        begin(finder, *(Hold *)g_sequence_get(first));
        finder->due_ns =
            g_sequence_iter_is_end(next) ? UINT64_MAX : ((Hold *)g_sequence_get(next))->start_ns;
        g_sequence_remove(first);
    }
}

/* The mutex is taken again as it was held. Of an own lock that may not be known. */
static void follow_condition_wait(HoldFinder *finder, InvocationId id, const TreeCall *call,
                                  ObjectId lock, bool took)
{
    if (call->result == -EINVAL || call->result == -EPERM)
        return;
    const bool is_first = call->boundary_flags & (BOUNDARY_TAKES_EXCLUSIVE | BOUNDARY_TAKES_SHARED);
    const HoldId given_up = is_first ? NO_ID : release(finder, id, call, lock);
    if (!took && call->result != -ETIMEDOUT)
        return;
    if (is_first)
        acquire(finder, id, call, lock, call->boundary_flags & BOUNDARY_TAKES_SHARED);
    else if (given_up != NO_ID)
        acquire(finder, id, call, lock, hold_at(finder->result, given_up)->flags & HOLD_SHARED);
}

static void follow_if_releases_all(HoldFinder *finder, InvocationId id)
{
    const TreeCall call = tree_call(finder->tree, id);
    if (!(call.boundary_flags & BOUNDARY_RELEASES_ALL))
        return;
    begin_those_due(finder, call.start_ns);
    own_holds_release_all(finder->own, id, &call);
}

static void follow_call(HoldFinder *finder, InvocationId id, ObjectId lock)
{
    const TreeCall call = tree_call(finder->tree, id);
    const Trace *trace = tree_thread(finder->tree, tree_thread_of(finder->tree, id))->trace;
    if (trace != finder->trace && !g_hash_table_contains(finder->began, trace))
        g_hash_table_insert(finder->began, (void *)trace, GUINT_TO_POINTER(id));
    finder->trace = trace;
    begin_those_due(finder, call.start_ns);
    if (objects_is_own_lock(finder->objects, lock))
        own_holds_see_call(finder->own, id, &call);

    /* A robust mutex whose owner died is taken, though the call reports that. */
    const bool took =
        call.flags & CALL_RETURNED && (call.result == 0 || call.result == -EOWNERDEAD);
    if (call.role == ROLE_COND_WAIT) {
        follow_condition_wait(finder, id, &call, lock, took);
    } else if (call.role == ROLE_UNLOCK && call.result == 0) {
        release(finder, id, &call, lock);
    } else if ((call.role == ROLE_LOCK || call.role == ROLE_LOCK_SHARED) && took) {
        acquire(finder, id, &call, lock, call.role == ROLE_LOCK_SHARED);
    } else if (call.role == ROLE_LOCK_INIT) {
        finder->locks[lock].changed_ns = UINT64_MAX;
    }
}

static void add_waits(Holds *holds, const CallTree *tree, GArray *waiters)
{
    g_array_append_vals(holds->waiters, waiters->data, waiters->len);
    FOR_EACH(const InvocationId, id, waiters) {
        const HoldId begun = holds_begun_by(holds, *id);
        if (begun == NO_ID)
            continue;
        Hold *hold = hold_at(holds, begun);
        hold->flags |= HOLD_CONTENDED;
        hold->wait_ns = hold->start_ns - tree_call(tree, *id).start_ns;
    }
}

static void find_holds(Holds *holds, const CallTree *tree, const Objects *objects)
{
    g_autoptr(Coverage) coverage = coverage_new(tree);
    g_autofree LockState *locks = g_new0(LockState, objects_count(objects));
    g_autoptr(GHashTable) others = id_table_new();
    g_autoptr(GHashTable) began = g_hash_table_new(NULL, NULL);
    g_autoptr(GSequence) due = g_sequence_new(g_free);
    g_autoptr(OwnHolds) own = own_holds_new(tree, objects, coverage, holds->holds);
    for (ObjectId id = 0; id < objects_count(objects); id++)
        locks[id] = (LockState){.holder = NO_ID, .end_ns = objects_end_ns(objects, id)};
    HoldFinder finder = {tree, objects,    coverage, holds, locks, others,
                         due,  UINT64_MAX, began,    NULL,  own};
    const bool has_own_locks = objects_have_own_locks(objects);
    for (InvocationId id = 0, count = tree_summary(tree)->invocations; id < count; id++) {
        const ObjectId lock = objects_lock_of(objects, id);
        if (lock != NO_ID)
            follow_call(&finder, id, lock);
        else if (has_own_locks && tree_role_of(tree, id) == ROLE_OTHER)
            follow_if_releases_all(&finder, id);
    }
    begin_those_due(&finder, UINT64_MAX);
    g_autoptr(GArray) waiters = own_holds_finish(own);
    add_waits(holds, tree, waiters);
}

static void index_by_lock(Holds *holds, uint32_t locks)
{
    holds->starts = g_new0(uint32_t, locks + 1);
    for (HoldId id = 0; id < holds->holds->len; id++)
        holds->starts[hold_at(holds, id)->lock] += hold_at(holds, id)->outer == NO_ID;
    for (ObjectId lock = 0; lock < locks; lock++)
        holds->starts[lock + 1] += holds->starts[lock];
    holds->by_lock = g_new(HoldId, holds->starts[locks] + 1);
    for (HoldId id = holds->holds->len; id-- > 0;)
        if (hold_at(holds, id)->outer == NO_ID)
            holds->by_lock[--holds->starts[hold_at(holds, id)->lock]] = id;
}

static void shorten_waits(Holds *holds)
{
    g_autoptr(GArray) awaited = ARRAY_OF(HoldId);
    for (HoldId id = 0; id < holds->holds->len; id++) {
        Hold *hold = hold_at(holds, id);
        const uint64_t from_ns = hold->start_ns - hold->wait_ns, to_ns = hold->start_ns;
        /* Readers may be stalled all at once. */
        const uint64_t most_ns = stalls_within_ns(holds->stalls, NO_ID, from_ns, to_ns);
        if (most_ns == 0)
            continue;
        holds_find_during(holds, hold->lock, from_ns, to_ns, g_array_set_size(awaited, 0));
        uint64_t stalled_ns = 0;
        for (guint i = 0; i < awaited->len; i++) {
            const Hold *other = hold_at(holds, g_array_index(awaited, HoldId, i));
            stalled_ns +=
                stalls_within_ns(holds->stalls, other->thread, MAX(from_ns, other->start_ns),
                                 MIN(to_ns, other->end_ns));
        }
        hold->wait_ns -= MIN(stalled_ns, most_ns);
    }
}

static void *holds_new(Context *context)
{
    const CallTree *tree = context->tree;
    const Objects *objects = context_objects(context);
    const Stalls *stalls = context_stalls(context);
    Holds *holds = g_new(Holds, 1);
    *holds = (Holds){.stalls = stalls,
                     .holds = ARRAY_OF(Hold),
                     .entries = g_new0(uint32_t, tree_summary(tree)->invocations + 1),
                     .given_up = id_table_new(),
                     .waiters = ARRAY_OF(InvocationId)};
    if (objects_count(objects) > 0)
        find_holds(holds, tree, objects);
    index_by_lock(holds, objects_count(objects));
    shorten_waits(holds);
    return holds;
}

static void holds_free(Holds *holds)
{
    g_array_unref(holds->holds);
    g_free(holds->entries);
    g_hash_table_unref(holds->given_up);
    g_free(holds->by_lock);
    g_free(holds->starts);
    g_array_unref(holds->waiters);
    g_free(holds);
}

DEFINE_ANALYSIS(Holds, holds, "pairing locks with unlocks")

void holds_mark_waits(Context *context, CallTree *tree)
{
    if (!tree_has_own_locks(tree))
        return;
    const GArray *waiters = context_holds(context)->waiters;
    FOR_EACH(const InvocationId, id, waiters)
        tree_mark_waited(tree, *id);
}

uint32_t holds_count(const Holds *holds)
{
    return holds->holds->len;
}

const Hold *holds_get(const Holds *holds, HoldId id)
{
    return hold_at(holds, id);
}

uint64_t holds_duration_ns(const Holds *holds, const Hold *hold)
{
    return hold->end_ns - hold->start_ns -
           stalls_within_ns(holds->stalls, hold->thread, hold->start_ns, hold->end_ns);
}

HoldId holds_begun_by(const Holds *holds, InvocationId id)
{
    const HoldId hold = holds->entries[id] - 1;
    return hold != NO_ID && hold_at(holds, hold)->acquire == id ? hold : NO_ID;
}

HoldId holds_ended_by(const Holds *holds, InvocationId id)
{
    const HoldId hold = holds->entries[id] - 1;
    if (hold == NO_ID || hold_at(holds, hold)->release == id)
        return hold;
    return hold_at(holds, hold)->flags & HOLD_RETAKEN ? id_table_get(holds->given_up, id, 0)
                                                      : NO_ID;
}

void holds_find_during(const Holds *holds, ObjectId lock, uint64_t start_ns, uint64_t end_ns,
                       GArray *ids)
{
    const HoldId *own = holds->by_lock + holds->starts[lock];
    const uint32_t count = holds->starts[lock + 1] - holds->starts[lock];
    uint32_t at = BISECT(middle, 0, count, hold_at(holds, own[middle])->start_ns <= start_ns);
    /* Any reader since the last writer may still hold the lock. */
    while (at > 0 && hold_at(holds, own[--at])->flags & HOLD_SHARED)
        continue;
    for (; at < count && hold_at(holds, own[at])->start_ns < end_ns; at++)
        if (hold_at(holds, own[at])->end_ns > start_ns)
            g_array_append_val(ids, own[at]);
}
