/* A release or wake-up is recorded just before it is made, and a wait's return just after. So each
 * wait is judged at its return, from what was recorded until then. */
#include "graphsh/causes/cause_finders.h"
#include "graphsh/completeness/gaps.h"

#include <errno.h>

/* A signal, broadcast, post or futex wake. Those of one object form a list, headed by a dummy. */
typedef struct {
    InvocationId id;
    uint32_t next;         /* passes over some that are spent; or NO_ID */
    uint32_t left;         /* how many more waits it can end */
    InvocationId woken;    /* the last that it was given, or NO_ID */
    InvocationId mutex_by; /* the latest call on its condition's mutex before it, or 0 */
    bool ends_all;         /* there were no more waiters than it could wake */
} Wake;

typedef struct {
    /* For a lock. */
    InvocationId touched;         /* its latest call */
    InvocationId released;        /* or NO_ID */
    InvocationId writer_released; /* the same, by an exclusive holder */
    TreeThreadId writer;          /* or NO_ID */
    /* For other objects. */
    uint32_t head, tail; /* of its wakes, or NO_ID */
    uint32_t doubtful;   /* the latest wake that was given to a wait in doubt, or 0 */
    uint32_t doubt_from; /* the waits in that doubt may have had any wake after this one */
    uint32_t waiters;
    ObjectId mutex; /* or NO_ID */
} WaitQueue;

typedef struct {
    uint64_t start_ns, end_ns;
    InvocationId id;
    ObjectId object;
    uint32_t before; /* the last wake, or the last release, when it began */
    Role role;
    bool under_way; /* that call may not have been over */
    bool succeeded, waited;
    bool awaits_predicate; /* a condition wait whose condition is its mutex */
} Wait;

typedef struct {
    const CallTree *tree;
    const Objects *objects;
    GArray *findings;
    WaitQueue *states;        /* by object */
    InvocationId *last_calls; /* by thread */
    GArray *wakes;
    GArray *waits;    /* those in progress: a heap, by end */
    GHashTable *gaps; /* by trace */
} Wakeups;

static void push_wait(GArray *heap, const Wait *wait)
{
    Wait *waits = (Wait *)g_array_append_vals(heap, wait, 1)->data;
    uint32_t i = heap->len - 1;
    for (; i > 0 && waits[(i - 1) / 2].end_ns > wait->end_ns; i = (i - 1) / 2)
        waits[i] = waits[(i - 1) / 2];
    waits[i] = *wait;
}

static Wait pop_wait(GArray *heap)
{
    Wait *waits = (Wait *)heap->data;
    const uint32_t count = heap->len - 1;
    const Wait first = waits[0], last = waits[count];
    uint32_t i = 0;
    for (uint32_t child; (child = 2 * i + 1) < count; i = child) {
        child += child + 1 < count && waits[child + 1].end_ns < waits[child].end_ns;
        if (waits[child].end_ns >= last.end_ns)
            break;
        waits[i] = waits[child];
    }
    waits[i] = last;
    g_array_set_size(heap, count);
    return first;
}

static Wake *wake_at(const Wakeups *wakeups, uint32_t index)
{
    return &g_array_index(wakeups->wakes, Wake, index);
}

static void append_wake(Wakeups *wakeups, WaitQueue *state, InvocationId id, uint32_t capacity)
{
    const uint32_t index = wakeups->wakes->len;
    const Wake wake = {
        .id = id,
        .next = NO_ID,
        .left = capacity,
        .woken = NO_ID,
        .mutex_by = state->mutex == NO_ID ? 0 : wakeups->states[state->mutex].touched,
        .ends_all = capacity >= state->waiters,
    };
    g_array_append_val(wakeups->wakes, wake);
    *(state->tail == NO_ID ? &state->head : &wake_at(wakeups, state->tail)->next) = index;
    state->tail = index;
}

/* The first wake after `index` that is not spent, or NO_ID. */
static uint32_t next_unspent(const Wakeups *wakeups, uint32_t index)
{
    uint32_t last = index;
    for (uint32_t next; (next = wake_at(wakeups, last)->next) != NO_ID;) {
        last = next;
        if (wake_at(wakeups, last)->left > 0)
            break;
    }
    for (uint32_t i = index, next; i != last; i = next) {
        next = wake_at(wakeups, i)->next;
        wake_at(wakeups, i)->next = last;
    }
    return last != index && wake_at(wakeups, last)->left > 0 ? last : NO_ID;
}

static bool spans_gap(Wakeups *wakeups, const Wait *wait)
{
    const TreeThread *thread = tree_thread(wakeups->tree, tree_thread_of(wakeups->tree, wait->id));
    if (trace_summary(thread->trace)->gaps == 0)
        return false;
    if (!g_hash_table_contains(wakeups->gaps, thread->trace))
        g_hash_table_insert(wakeups->gaps, (void *)thread->trace,
                            gaps_new(thread->trace, thread->origin_ns));
    return gaps_next(g_hash_table_lookup(wakeups->gaps, thread->trace), wait->start_ns) <=
           wait->end_ns;
}

static void blame(Wakeups *wakeups, const Wait *wait, InvocationId cause, Doubt doubt)
{
    if (tree_thread_of(wakeups->tree, cause) == tree_thread_of(wakeups->tree, wait->id))
        return;
    const CauseKind kind = wait->awaits_predicate          ? CAUSE_UNLOCK
                           : wait->role == ROLE_COND_WAIT  ? CAUSE_SIGNAL
                           : wait->role == ROLE_SEM_WAIT   ? CAUSE_POST
                           : wait->role == ROLE_FUTEX_WAIT ? CAUSE_FUTEX
                                                           : CAUSE_UNLOCK;
    findings_add(wakeups->findings, wait->id, cause, kind,
                 spans_gap(wakeups, wait) ? DOUBT_GAP : doubt);
}

/* A semaphore keeps its posts, but had none left if the wait blocked. */
static bool may_use_earlier_post(const Wait *wait)
{
    return wait->role == ROLE_SEM_WAIT && !wait->waited;
}

static void spend(Wakeups *wakeups, const Wait *wait, uint32_t index, Doubt doubt)
{
    WaitQueue *state = &wakeups->states[wait->object];
    Wake *wake = wake_at(wakeups, index);
    wake->left--;
    wake->woken = wait->id;
    if (doubt) {
        const uint32_t from = may_use_earlier_post(wait) ? state->head : wait->before;
        state->doubt_from = state->doubtful > wait->before ? MIN(state->doubt_from, from) : from;
        state->doubtful = MAX(state->doubtful, index);
    }
    blame(wakeups, wait, wake->id, doubt);
}

/* No wake-up is left from the time of the wait. */
static void end_unexplained(Wakeups *wakeups, const Wait *wait)
{
    const WaitQueue *state = &wakeups->states[wait->object];
    if (wait->under_way && wake_at(wakeups, wait->before)->left > 0) {
        spend(wakeups, wait, wait->before, DOUBT_EARLY_WAKE);
    } else if (state->tail != wait->before) {
        /* Either this wait or the one matched to the last wake-up was spurious. */
        const InvocationId rival = wake_at(wakeups, state->tail)->woken;
        if (rival != NO_ID)
            findings_add(wakeups->findings, rival, NO_ID, CAUSE_NONE, DOUBT_WAITERS);
    }
}

static void end_sleep(Wakeups *wakeups, const Wait *wait)
{
    WaitQueue *state = &wakeups->states[wait->object];
    const bool found_free = may_use_earlier_post(wait);
    uint32_t index = next_unspent(wakeups, found_free ? state->head : wait->before);
    if (index == NO_ID) {
        if (!found_free)
            end_unexplained(wakeups, wait);
        return;
    }
    const Wake *wake = wake_at(wakeups, index);
    const uint32_t rival = next_unspent(wakeups, index);
    /* Until another thread has taken the mutex, the wait may not have begun. */
    const bool heard = wait->role != ROLE_COND_WAIT || wake->mutex_by > wait->id;
    const bool sure = state->doubtful <= wait->before &&
                      (rival == NO_ID || (heard && wake->ends_all && index > wait->before));
    if (!heard && rival != NO_ID)
        index = rival;
    spend(wakeups, wait, index, found_free ? DOUBT_NO_WAIT : sure ? DOUBT_NONE : DOUBT_WAKERS);
    /* Once the waits in doubt have used up all that could have ended them, in whichever order,
     * none of those wake-ups can have ended a later one. */
    if (state->doubtful && next_unspent(wakeups, state->doubt_from) == NO_ID)
        state->doubtful = 0;
}

/* Readers do not wait for each other. */
static InvocationId last_release(const WaitQueue *state, Role role)
{
    return role == ROLE_LOCK_SHARED ? state->writer_released : state->released;
}

/* Nobody signals such a wait: whoever releases the mutex tests the predicate. */
static void blame_last_release(Wakeups *wakeups, const Wait *wait, ObjectId mutex)
{
    const InvocationId release = mutex == NO_ID ? NO_ID : wakeups->states[mutex].released;
    if (release != NO_ID && release > wait->id)
        blame(wakeups, wait, release, DOUBT_NONE);
}

static void end_wait(Wakeups *wakeups, const Wait *wait)
{
    WaitQueue *state = &wakeups->states[wait->object];
    if (wait->role != ROLE_LOCK && wait->role != ROLE_LOCK_SHARED) {
        state->waiters--;
        if (wait->succeeded && wait->awaits_predicate)
            blame_last_release(wakeups, wait, state->mutex);
        else if (wait->succeeded)
            end_sleep(wakeups, wait);
        return;
    }
    if (wait->role == ROLE_LOCK && wait->succeeded)
        state->writer = tree_thread_of(wakeups->tree, wait->id);
    /* If the last release was over before the wait, the holder is in another process, or unseen. */
    const InvocationId release = last_release(state, wait->role);
    if (wait->waited && release != NO_ID && (release != wait->before || wait->under_way))
        blame(wakeups, wait, release, DOUBT_NONE);
}

static bool is_latest_of_its_thread(const Wakeups *wakeups, InvocationId id)
{
    return id != NO_ID && wakeups->last_calls[tree_thread_of(wakeups->tree, id)] == id;
}

/* They went to waits that were not recorded, or to an earlier semaphore at the same address. */
static void drop_earlier_posts(Wakeups *wakeups, const WaitQueue *state, const Wait *wait)
{
    for (uint32_t index; (index = next_unspent(wakeups, state->head)) != NO_ID &&
                         !(wait->under_way && index == wait->before);)
        wake_at(wakeups, index)->left = 0;
}

static void begin_wait(Wakeups *wakeups, InvocationId id, const TreeCall *call, ObjectId object)
{
    WaitQueue *state = &wakeups->states[object];
    const bool returned = call->flags & CALL_RETURNED;
    Wait wait = {.start_ns = call->start_ns,
                 .end_ns = call->end_ns,
                 .id = id,
                 .object = object,
                 .role = call->role,
                 .succeeded = returned && call->result == 0,
                 .waited = call->flags & CALL_WAITED,
                 .awaits_predicate =
                     call->role == ROLE_COND_WAIT && call->object == call->argument};
    if (role_takes_lock(call->role)) {
        wait.before = last_release(state, call->role);
        wait.under_way = is_latest_of_its_thread(wakeups, wait.before);
    } else {
        if (state->tail == NO_ID)
            append_wake(wakeups, state, NO_ID, 0);
        state->waiters++;
        wait.before = state->tail;
        wait.under_way = is_latest_of_its_thread(wakeups, wake_at(wakeups, state->tail)->id);
        if (call->role == ROLE_SEM_WAIT && wait.waited && state->waiters == 1)
            drop_earlier_posts(wakeups, state, &wait);
    }
    if (returned)
        push_wait(wakeups->waits, &wait);
}

static inline void release(Wakeups *wakeups, InvocationId id, ObjectId lock)
{
    WaitQueue *state = &wakeups->states[lock];
    state->released = state->touched = id;
    if (state->writer == tree_thread_of(wakeups->tree, id)) {
        state->writer_released = id;
        state->writer = NO_ID;
    }
}

static inline void acquire(Wakeups *wakeups, InvocationId id, ObjectId lock)
{
    wakeups->states[lock].touched = id;
    if (tree_role_of(wakeups->tree, id) == ROLE_LOCK)
        wakeups->states[lock].writer = tree_thread_of(wakeups->tree, id);
}

/* How many waits a call can end. */
static uint32_t capacity_of(const TreeCall *call)
{
    if (call->role == ROLE_FUTEX_WAKE)
        return call->flags & CALL_RETURNED ? (uint32_t)CLAMP(call->result, 0, INT32_MAX) : 1;
    return call->result != 0 ? 0 : call->role == ROLE_COND_BROADCAST ? UINT32_MAX : 1;
}

static void see_object(Wakeups *wakeups, InvocationId id, const TreeCall *call, ObjectId object)
{
    WaitQueue *state = &wakeups->states[object];
    switch (call->role) {
    case ROLE_LOCK:
    case ROLE_LOCK_SHARED:
        /* Some of a program's own functions wait for the holder, and then leave the lock alone. */
        if (call->result == 0 || (call->result == -EAGAIN && call->flags & CALL_WAITED))
            begin_wait(wakeups, id, call, object);
        break;
    case ROLE_UNLOCK:
        if (call->result == 0)
            release(wakeups, id, object);
        break;
    case ROLE_COND_WAIT:
        state->mutex = objects_mutex_of(wakeups->objects, id);
        if (state->mutex != NO_ID &&
            !(call->boundary_flags & (BOUNDARY_TAKES_EXCLUSIVE | BOUNDARY_TAKES_SHARED)))
            release(wakeups, id, state->mutex);
        begin_wait(wakeups, id, call, object);
        break;
    case ROLE_SEM_WAIT:
    case ROLE_FUTEX_WAIT:
        begin_wait(wakeups, id, call, object);
        break;
    case ROLE_COND_SIGNAL:
    case ROLE_COND_BROADCAST:
    case ROLE_SEM_POST:
    case ROLE_FUTEX_WAKE:
        if (state->tail == NO_ID)
            append_wake(wakeups, state, NO_ID, 0);
        if (capacity_of(call) > 0)
            append_wake(wakeups, state, id, capacity_of(call));
        break;
    default:
        break;
    }
}

static inline bool is_wait_over(const Wakeups *wakeups, uint64_t time_ns)
{
    return wakeups->waits->len > 0 && g_array_index(wakeups->waits, Wait, 0).end_ns <= time_ns;
}

static void end_waits_before(Wakeups *wakeups, uint64_t time_ns)
{
    while (is_wait_over(wakeups, time_ns)) {
        const Wait wait = pop_wait(wakeups->waits);
        end_wait(wakeups, &wait);
    }
}

static void see_call(Wakeups *wakeups, InvocationId id)
{
    const Role role = tree_role_of(wakeups->tree, id);
    if (role != ROLE_SAMPLE)
        wakeups->last_calls[tree_thread_of(wakeups->tree, id)] = id;
    const ObjectId object = objects_of(wakeups->objects, id);
    if (object == NO_ID || role == ROLE_SEND || role == ROLE_RECEIVE)
        return;
    const TreeCall call = tree_call(wakeups->tree, id);
    see_object(wakeups, id, &call, object);
}

static inline void see_instant(Wakeups *wakeups, InvocationId id)
{
    wakeups->last_calls[tree_thread_of(wakeups->tree, id)] = id;
    if (objects_instant_failed(wakeups->objects, id))
        return;
    if (tree_role_of(wakeups->tree, id) == ROLE_UNLOCK)
        release(wakeups, id, objects_of_non_wait(wakeups->objects, id));
    else
        acquire(wakeups, id, objects_of_non_wait(wakeups->objects, id));
}

void wakeups_find(const CallTree *tree, const Objects *objects, GArray *findings)
{
    g_autofree WaitQueue *states = g_new0(WaitQueue, objects_count(objects) + 1);
    g_autofree InvocationId *last_calls = g_new0(InvocationId, tree_summary(tree)->threads);
    g_autoptr(GArray) wakes = ARRAY_OF(Wake);
    g_autoptr(GArray) waits = ARRAY_OF(Wait);
    g_autoptr(GHashTable) gaps = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)gaps_free);
    for (ObjectId id = 0; id < objects_count(objects); id++)
        states[id] = (WaitQueue){.released = NO_ID,
                                 .writer_released = NO_ID,
                                 .writer = NO_ID,
                                 .head = NO_ID,
                                 .tail = NO_ID,
                                 .mutex = NO_ID};
    Wakeups wakeups = {tree, objects, findings, states, last_calls, wakes, waits, gaps};
    TimeBlock block = {0};
    BitsetWalk calls = bitset_walk(tree_recorded_calls(tree));
    for (InvocationId id; bitset_walk_next(&calls, &id);) {
        if (G_UNLIKELY(is_wait_over(&wakeups, time_block_latest_ns(&block, tree, id))))
            end_waits_before(&wakeups, tree_start_ns(tree, id));
        if (tree_is_instant_lock_call(tree, id))
            see_instant(&wakeups, id);
        else
            see_call(&wakeups, id);
    }
    end_waits_before(&wakeups, UINT64_MAX);
}
