#include "graphsh/locks/own_holds.h"

#include "graphsh/model/bitset.h"

/* Past this, a thread's oldest hold is taken to have been released unseen. */
enum { MAX_OPEN_HOLDS = 256 };

typedef struct {
    HoldId last_hold, last_write; /* of those that are not nested; or NO_ID */
    bool is_awaited;              /* a thread was blocked on it for long, to the end */
    uint64_t held_until_ns, written_until_ns;
} OwnLock;

typedef struct {
    GArray *open;           /* HoldId, oldest first */
    InvocationId last_call; /* on such a lock, or NO_ID */
} OwnLockUser;

struct OwnHolds {
    const CallTree *tree;
    const Objects *objects;
    const Coverage *coverage;
    GArray *holds;
    OwnLock *locks;
    OwnLockUser *threads;
    GArray *attempts; /* InvocationId: the calls that may have waited for a holder */
    /* Functions whose acquires were released unseen, and whose releases were acquired unseen. */
    Bitset *missing_releases, *missing_acquires;
};

OwnHolds *own_holds_new(const CallTree *tree, const Objects *objects, const Coverage *coverage,
                        GArray *holds)
{
    const TreeSummary *summary = tree_summary(tree);
    OwnHolds *own = g_new(OwnHolds, 1);
    *own = (OwnHolds){tree,
                      objects,
                      coverage,
                      holds,
                      g_new(OwnLock, objects_count(objects)),
                      g_new(OwnLockUser, summary->threads),
                      ARRAY_OF(InvocationId),
                      bitset_new(summary->functions),
                      bitset_new(summary->functions)};
    for (ObjectId id = 0; id < objects_count(objects); id++)
        own->locks[id] = (OwnLock){.last_hold = NO_ID, .last_write = NO_ID};
    for (TreeThreadId id = 0; id < summary->threads; id++)
        own->threads[id] = (OwnLockUser){ARRAY_OF(HoldId), NO_ID};
    return own;
}

void own_holds_free(OwnHolds *own)
{
    for (TreeThreadId id = 0; id < tree_summary(own->tree)->threads; id++)
        g_array_unref(own->threads[id].open);
    g_free(own->locks);
    g_free(own->threads);
    g_array_unref(own->attempts);
    g_free(own->missing_releases);
    g_free(own->missing_acquires);
    g_free(own);
}

static Hold *hold_at(const OwnHolds *own, HoldId id)
{
    return &g_array_index(own->holds, Hold, id);
}

/* A compiler decides for each caller whether to inline. */
static TreeFunctionId caller_of(const OwnHolds *own, InvocationId id)
{
    const InvocationId parent = tree_parent_of(own->tree, id);
    return tree_function_of(own->tree, parent == NO_ID ? id : parent);
}

/* A release is stamped before it is made, and an acquire after. So if another thread has taken the
 * lock since, this hold was released unseen. */
static bool was_taken_over(const OwnHolds *own, HoldId id)
{
    const Hold *hold = hold_at(own, id);
    const OwnLock *lock = &own->locks[hold->lock];
    const HoldId rival = hold->flags & HOLD_SHARED ? lock->last_write : lock->last_hold;
    return rival != NO_ID && rival > id;
}

/* An open hold's `end_ns` is where its thread's recording has a gap, or ends. */
static bool is_still_held(const OwnHolds *own, HoldId id, uint64_t now_ns)
{
    return hold_at(own, id)->end_ns >= now_ns && !was_taken_over(own, id);
}

static void shorten(Hold *hold)
{
    hold->release = NO_ID;
    hold->end_ns = hold->start_ns;
}

static void note_missing_release(OwnHolds *own, HoldId id)
{
    bitset_add(own->missing_releases, caller_of(own, hold_at(own, id)->acquire));
    shorten(hold_at(own, id));
}

/* The place in `open` of the innermost hold of a lock that is still held, or NO_ID. */
static uint32_t find_open(OwnHolds *own, GArray *open, ObjectId lock, uint64_t now_ns)
{
    for (uint32_t i = open->len; i-- > 0;) {
        const HoldId id = g_array_index(open, HoldId, i);
        if (hold_at(own, id)->lock != lock)
            continue;
        if (is_still_held(own, id, now_ns))
            return i;
        note_missing_release(own, id);
        g_array_remove_index(open, i);
    }
    return NO_ID;
}

void own_holds_see_call(OwnHolds *own, InvocationId id, const TreeCall *call)
{
    own->threads[tree_thread_of(own->tree, id)].last_call = id;
    if (role_takes_lock(call->role) && call->flags & CALL_TIMED && !(call->flags & CALL_WAITED) &&
        call->boundary_flags & BOUNDARY_OWN_LOCK &&
        !(call->boundary_flags & (BOUNDARY_TRY | BOUNDARY_NEVER_TAKES)))
        g_array_append_val(own->attempts, id);
}

void own_holds_begin(OwnHolds *own, HoldId id)
{
    Hold *hold = hold_at(own, id);
    GArray *open = own->threads[hold->thread].open;
    const uint32_t place = find_open(own, open, hold->lock, hold->start_ns);
    hold->outer = place == NO_ID ? NO_ID : g_array_index(open, HoldId, place);
    if (hold->outer != NO_ID) {
        hold->flags |= HOLD_NESTED;
    } else {
        own->locks[hold->lock].last_hold = id;
        if (!(hold->flags & HOLD_SHARED))
            own->locks[hold->lock].last_write = id;
    }
    if (open->len == MAX_OPEN_HOLDS) {
        note_missing_release(own, g_array_index(open, HoldId, 0));
        g_array_remove_index(open, 0);
    }
    g_array_append_val(open, id);
}

static HoldId end_hold(OwnHolds *own, GArray *open, uint32_t place, InvocationId release,
                       uint64_t now_ns)
{
    const HoldId id = g_array_index(open, HoldId, place);
    g_array_remove_index(open, place);
    hold_at(own, id)->release = release;
    hold_at(own, id)->end_ns = now_ns;
    return id;
}

HoldId own_holds_release(OwnHolds *own, InvocationId id, const TreeCall *call, ObjectId lock)
{
    const HoldId last = own->locks[lock].last_hold;
    const bool is_forced = call->boundary_flags & BOUNDARY_ANY_HOLDER && last != NO_ID;
    GArray *open =
        own->threads[is_forced ? hold_at(own, last)->thread : tree_thread_of(own->tree, id)].open;
    /* A forced release comes after its holder's process has ended. */
    const uint32_t place = find_open(own, open, lock, is_forced ? 0 : call->start_ns);
    if (place != NO_ID)
        return end_hold(own, open, place, id, call->start_ns);
    bitset_add(own->missing_acquires, caller_of(own, id));
    return NO_ID;
}

static const char *module_of(const OwnHolds *own, InvocationId id)
{
    return tree_function(own->tree, tree_function_of(own->tree, id))->module;
}

void own_holds_release_all(OwnHolds *own, InvocationId id, const TreeCall *call)
{
    GArray *open = own->threads[tree_thread_of(own->tree, id)].open;
    for (uint32_t i = open->len; i-- > 0;) {
        const HoldId hold = g_array_index(open, HoldId, i);
        if (is_still_held(own, hold, call->start_ns) &&
            g_str_equal(module_of(own, hold_at(own, hold)->acquire), module_of(own, id)))
            end_hold(own, open, i, id, call->start_ns);
    }
}

static void find_awaited_locks(OwnHolds *own)
{
    for (TreeThreadId thread = 0; thread < tree_summary(own->tree)->threads; thread++) {
        const InvocationId id = own->threads[thread].last_call;
        const TreeCall call = id == NO_ID ? (TreeCall){0} : tree_call(own->tree, id);
        if (role_takes_lock(call.role) && !(call.flags & (CALL_RETURNED | CALL_BOUNDED)) &&
            coverage_at(own->coverage, thread, call.start_ns).end_ns >=
                call.start_ns + LONG_WAIT_NS)
            own->locks[objects_lock_of(own->objects, id)].is_awaited = true;
    }
}

/* A hold whose release was seen may yet be the start of one and the end of another. One that was
 * never released needs a waiter to show that the lock is taken. */
static bool is_borne_out(const OwnHolds *own, const Hold *hold)
{
    const bool may_lack_release = bitset_has(own->missing_releases, caller_of(own, hold->acquire));
    if (hold->release == NO_ID)
        return !may_lack_release && own->locks[hold->lock].is_awaited;
    return !may_lack_release || !bitset_has(own->missing_acquires, caller_of(own, hold->release));
}

static void note_open_holds(OwnHolds *own)
{
    for (TreeThreadId thread = 0; thread < tree_summary(own->tree)->threads; thread++) {
        FOR_EACH(const HoldId, id, own->threads[thread].open) {
            const HoldId outer = hold_at(own, *id)->outer;
            if (was_taken_over(own, *id))
                note_missing_release(own, *id);
            /* A lock that is taken twice and never released is hardly a recursive one. */
            else if (outer != NO_ID)
                note_missing_release(own, outer);
        }
    }
}

static void shorten_doubtful_holds(OwnHolds *own)
{
    FOR_EACH(Hold, hold, own->holds) {
        if (!objects_is_own_lock(own->objects, hold->lock))
            continue;
        if (!is_borne_out(own, hold))
            shorten(hold);
        if (hold->outer != NO_ID && hold_at(own, hold->outer)->end_ns < hold->start_ns) {
            hold->outer = NO_ID;
            hold->flags &= ~(uint32_t)HOLD_NESTED;
        }
    }
}

static void extend_lock(OwnHolds *own, const Hold *hold)
{
    OwnLock *lock = &own->locks[hold->lock];
    lock->held_until_ns = MAX(lock->held_until_ns, hold->end_ns);
    if (!(hold->flags & HOLD_SHARED))
        lock->written_until_ns = MAX(lock->written_until_ns, hold->end_ns);
}

/* A call that returned within a hold was made by the holder itself. */
static GArray *find_waiters(OwnHolds *own)
{
    GArray *waiters = ARRAY_OF(InvocationId);
    HoldId next = 0;
    FOR_EACH(const InvocationId, id, own->attempts) {
        const TreeCall call = tree_call(own->tree, *id);
        for (; next < own->holds->len; next++) {
            const Hold *hold = hold_at(own, next);
            if (!objects_is_own_lock(own->objects, hold->lock))
                continue;
            if (hold->start_ns > call.start_ns)
                break;
            extend_lock(own, hold);
        }
        const OwnLock *lock = &own->locks[objects_lock_of(own->objects, *id)];
        const uint64_t free_ns =
            call.role == ROLE_LOCK_SHARED ? lock->written_until_ns : lock->held_until_ns;
        const bool has_taken = call.flags & CALL_RETURNED && call.result == 0;
        if (free_ns > call.start_ns && (!has_taken || free_ns <= call.end_ns))
            g_array_append_val(waiters, *id);
    }
    return waiters;
}

GArray *own_holds_finish(OwnHolds *own)
{
    if (!objects_have_own_locks(own->objects))
        return ARRAY_OF(InvocationId);
    note_open_holds(own);
    find_awaited_locks(own);
    shorten_doubtful_holds(own);
    return find_waiters(own);
}
