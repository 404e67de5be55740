#include "graphsh/locks/hold_finder.h"

#include "common/id_table.h"
#include "common/order.h"
#include "graphsh/locks/own_holds.h"

#include <errno.h>

typedef struct {
    HoldId holder;       /* the innermost hold of whoever took it last, until that ends */
    uint32_t others;     /* how many more threads it has in HoldFinder.others */
    uint64_t changed_ns; /* when it was last taken or given up, unless that was in a plain hold */
    InvocationId changed_by; /* else the call that did so; or NO_ID */
    uint64_t end_ns;         /* of the lock itself */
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
    bool has_gaps;      /* that trace */
    OwnHolds *own;
} HoldFinder;

static void note_change(LockState *state, uint64_t time_ns)
{
    state->changed_ns = time_ns;
    state->changed_by = NO_ID;
}

static uint64_t last_change_ns(const HoldFinder *finder, const LockState *state)
{
    return state->changed_by == NO_ID ? state->changed_ns
                                      : tree_start_ns(finder->tree, state->changed_by);
}

static StoredHold store_in_full(Holds *holds, const Hold *hold)
{
    return (StoredHold){NO_ID, .index = g_array_append_vals(holds->others, hold, 1)->len - 1};
}

static HoldId add_hold(Holds *holds, const Hold *hold)
{
    holds->all[holds->count] = store_in_full(holds, hold);
    return holds->count++;
}

/* Of one that is stored in full. It may move when the next is. */
static Hold *hold_at(const Holds *holds, HoldId id)
{
    return &g_array_index(holds->others, Hold, holds->all[id].index);
}

/* Until its release is found, a hold lasts as long as its thread was recorded. */
static uint64_t latest_end_ns(const HoldFinder *finder, const Hold *hold)
{
    const uint64_t limit_ns =
        MIN(coverage_at(finder->coverage, hold->thread, hold->start_ns).end_ns,
            finder->locks[hold->lock].end_ns);
    return MAX(limit_ns, hold->start_ns);
}

/* Only a lock's `holder` can be an open hold that has been plain so far. This stores it in full. */
static void expand_holder(HoldFinder *finder, ObjectId lock)
{
    const HoldId id = finder->locks[lock].holder;
    const InvocationId acquire = id == NO_ID ? NO_ID : finder->result->all[id].acquire;
    if (acquire == NO_ID)
        return;
    Hold hold = {.lock = lock,
                 .thread = tree_thread_of(finder->tree, acquire),
                 .acquire = acquire,
                 .release = NO_ID,
                 .outer = NO_ID,
                 .start_ns = tree_start_ns(finder->tree, acquire)};
    hold.end_ns = latest_end_ns(finder, &hold);
    finder->result->all[id] = store_in_full(finder->result, &hold);
}

/* Takes a thread's innermost open hold of a lock out of the finder's state. */
static HoldId take_out(HoldFinder *finder, ObjectId lock, TreeThreadId thread)
{
    LockState *state = &finder->locks[lock];
    expand_holder(finder, lock);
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
    note_change(&finder->locks[hold.lock], hold.start_ns);
    return id;
}

static void begin(HoldFinder *finder, Hold hold)
{
    Holds *holds = finder->result;
    hold.end_ns = latest_end_ns(finder, &hold);
    const bool is_own = objects_is_own_lock(finder->objects, hold.lock);
    const HoldId id = is_own ? add_hold(holds, &hold) : begin_libc_hold(finder, hold);
    if (is_own)
        own_holds_begin(finder->own, id);
    const HoldId ended = holds_entry_of(holds, hold.acquire);
    if (ended != NO_ID)
        id_table_set(holds->given_up, hold.acquire, 0, ended);
    near_ids_set(&holds->entries, hold.acquire, id);
}

static HoldId add_unseen_hold(HoldFinder *finder, ObjectId lock, TreeThreadId thread,
                              uint64_t now_ns)
{
    const InvocationId first = GPOINTER_TO_UINT(g_hash_table_lookup(finder->began, finder->trace));
    const uint64_t since_ns = MAX(coverage_at(finder->coverage, thread, now_ns).start_ns,
                                  tree_start_ns(finder->tree, first));
    const bool is_untouched = last_change_ns(finder, &finder->locks[lock]) <= since_ns;
    return add_hold(finder->result, &(Hold){.lock = lock,
                                            .thread = thread,
                                            .acquire = NO_ID,
                                            .outer = NO_ID,
                                            .start_ns = is_untouched ? since_ns : now_ns});
}

static bool has_gap_between(const HoldFinder *finder, TreeThreadId thread, uint64_t start_ns,
                            uint64_t now_ns)
{
    const Stretch stretch = coverage_at(finder->coverage, thread, start_ns);
    return !stretch.is_last && stretch.end_ns < now_ns;
}

/* Whether an open hold's thread has lost events since, which may have released it. */
static bool may_be_lost(const HoldFinder *finder, HoldId id, uint64_t now_ns)
{
    const Hold *hold = hold_at(finder->result, id);
    return hold->end_ns < now_ns && has_gap_between(finder, hold->thread, hold->start_ns, now_ns);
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
    note_change(state, now_ns);
    return id;
}

static HoldId release(HoldFinder *finder, InvocationId id, const TreeCall *call, ObjectId lock)
{
    const HoldId ended = objects_is_own_lock(finder->objects, lock)
                             ? own_holds_release(finder->own, id, call, lock)
                             : end_libc_hold(finder, id, lock, call->start_ns);
    near_ids_set(&finder->result->entries, id, ended);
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

static inline void note_trace(HoldFinder *finder, InvocationId id)
{
    const Trace *trace = tree_thread(finder->tree, tree_thread_of(finder->tree, id))->trace;
    if (trace == finder->trace)
        return;
    if (!g_hash_table_contains(finder->began, trace))
        g_hash_table_insert(finder->began, (void *)trace, GUINT_TO_POINTER(id));
    finder->trace = trace;
    finder->has_gaps = trace_summary(trace)->gaps > 0;
}

static void follow_call(HoldFinder *finder, InvocationId id, ObjectId lock)
{
    const TreeCall call = tree_call(finder->tree, id);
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
    } else if (role_takes_lock(call.role) && took) {
        acquire(finder, id, &call, lock, call.role == ROLE_LOCK_SHARED);
    } else if (call.role == ROLE_LOCK_INIT) {
        note_change(&finder->locks[lock], UINT64_MAX);
    }
}

static inline bool is_held_plainly(const HoldFinder *finder, HoldId id, InvocationId release)
{
    const CallTree *tree = finder->tree;
    const InvocationId acquire = id == NO_ID ? NO_ID : finder->result->all[id].acquire;
    const TreeThreadId thread = tree_thread_of(tree, release);
    return acquire != NO_ID && tree_thread_of(tree, acquire) == thread &&
           (!finder->has_gaps || !has_gap_between(finder, thread, tree_start_ns(tree, acquire),
                                                  tree_start_ns(tree, release)));
}

/* The short way, for an instant lock call that begins or ends a plain hold. It began no later than
 * `latest_ns`. */
static inline bool follow_if_plain(HoldFinder *finder, InvocationId id, ObjectId lock,
                                   uint64_t latest_ns)
{
    Holds *holds = finder->result;
    const Role role = tree_role_of(finder->tree, id);
    LockState *state = &finder->locks[lock];
    if (objects_instant_failed(finder->objects, id))
        return false;
    if (latest_ns >= finder->due_ns)
        begin_those_due(finder, tree_start_ns(finder->tree, id));
    if (role == ROLE_LOCK && state->holder == NO_ID && state->others == 0) {
        state->holder = holds->count++;
        holds->all[state->holder] = (StoredHold){id, .release = NO_ID};
        near_ids_set(&holds->entries, id, state->holder);
    } else if (role == ROLE_UNLOCK && is_held_plainly(finder, state->holder, id)) {
        holds->all[state->holder].release = id;
        near_ids_set(&holds->entries, id, state->holder);
        state->holder = NO_ID;
    } else {
        return false;
    }
    state->changed_by = id;
    return true;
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
        hold->wait_ns = hold->start_ns - tree_start_ns(tree, *id);
    }
}

/* OwnHolds knows holds by their place in one array, so with own locks all are stored in full. */
static void follow_calls(HoldFinder *finder)
{
    const CallTree *tree = finder->tree;
    const bool has_own_locks = objects_have_own_locks(finder->objects);
    TimeBlock block = {0};
    InvocationId based_until = 0;
    TreeThreadId noted = NO_ID;
    BitsetWalk calls = bitset_walk(tree_recorded_calls(tree));
    for (InvocationId id; bitset_walk_next(&calls, &id);) {
        if (G_UNLIKELY(id >= based_until))
            based_until = near_ids_set_base(&finder->result->entries, id, finder->result->count);
        const bool is_instant = tree_is_instant_lock_call(tree, id);
        const ObjectId lock = is_instant ? objects_of_non_wait(finder->objects, id)
                                         : objects_lock_of(finder->objects, id);
        if (lock != NO_ID) {
            if (tree_thread_of(tree, id) != noted)
                note_trace(finder, id);
            noted = tree_thread_of(tree, id);
            if (has_own_locks || !is_instant ||
                !follow_if_plain(finder, id, lock, time_block_latest_ns(&block, tree, id)))
                follow_call(finder, id, lock);
        } else if (has_own_locks && tree_role_of(tree, id) == ROLE_OTHER) {
            follow_if_releases_all(finder, id);
        }
    }
    begin_those_due(finder, UINT64_MAX);
}

void hold_finder_run(Holds *holds)
{
    const CallTree *tree = holds->tree;
    const Objects *objects = holds->objects;
    g_autoptr(Coverage) coverage = coverage_new(tree);
    g_autofree LockState *locks = g_new0(LockState, objects_count(objects));
    g_autoptr(GHashTable) others = id_table_new();
    g_autoptr(GHashTable) began = g_hash_table_new(NULL, NULL);
    g_autoptr(GSequence) due = g_sequence_new(g_free);
    g_autoptr(OwnHolds) own = own_holds_new(tree, objects, coverage, holds->others);
    for (ObjectId id = 0; id < objects_count(objects); id++)
        locks[id] = (LockState){
            .holder = NO_ID, .changed_by = NO_ID, .end_ns = objects_end_ns(objects, id)};
    HoldFinder finder = {tree,   objects, coverage,   holds, locks,
                         others, due,     UINT64_MAX, began, .own = own};
    follow_calls(&finder);
    for (ObjectId id = 0; id < objects_count(objects); id++)
        expand_holder(&finder, id);
    g_autoptr(GArray) waiters = own_holds_finish(own);
    add_waits(holds, tree, waiters);
}
