#include "graphsh/profile/waiting.h"

#include "graphsh/completeness/traced_threads.h"
#include "graphsh/model/bitset.h"
#include "graphsh/model/instant_locks.h"

struct Waiting {
    const CallTree *tree;
    WaitingKind kind;
    Bitset *waited;        /* the invocations that count */
    GHashTable *last_seen; /* for those that never returned: from id to uint64_t, their end */
};

/* What the pass remembers of a thread. */
typedef struct {
    uint64_t until_ns; /* the end of its last wait that returned */
    uint64_t *open;    /* in `last_seen`: its last call, if that is a wait without a return */
    InvocationId open_id;
    GSList *gaps; /* of TraceGap: those still to come */
} ThreadWaits;

bool waiting_can_block(Role role)
{
    static const bool blocks[ROLE_COUNT] = {
        [ROLE_COND_WAIT] = true,   [ROLE_SEM_WAIT] = true, [ROLE_BARRIER] = true,
        [ROLE_FUTEX_WAIT] = true,  [ROLE_SPAWN] = true,    [ROLE_WAIT_CHILD] = true,
        [ROLE_THREAD_JOIN] = true, [ROLE_ACCEPT] = true,   [ROLE_CONNECT] = true,
        [ROLE_SEND] = true,        [ROLE_RECEIVE] = true,  [ROLE_POLL] = true,
        [ROLE_SYNC] = true,        [ROLE_LOCK] = true,     [ROLE_LOCK_SHARED] = true,
        [ROLE_SLEEP] = true,
    };
    return blocks[role];
}

static bool role_counts(Role role, WaitingKind kind)
{
    return kind == WAITING_ANY ? waiting_can_block(role) : role_takes_lock(role);
}

static bool can_block(const TreeCall *call, WaitingKind kind)
{
    return call->flags & CALL_TIMED && !(call->flags & CALL_LEFT) &&
           role_counts(call->role, kind) &&
           (kind == WAITING_ANY || call->flags & (CALL_WAITED | CALL_FOUND));
}

uint64_t waiting_thread_end_ns(const TreeThread *thread)
{
    const Trace *trace = thread->trace;
    const TraceThread *traced = trace_thread(trace, thread->trace_thread);
    const uint64_t end_ns =
        trace_thread_state(trace, thread->trace_thread)->end_ns
            ?: MAX(trace_process_watched_until_ns(trace, traced->process), traced->start_ns);
    return thread->origin_ns + end_ns;
}

static ThreadWaits *threads_new(const CallTree *tree)
{
    const uint32_t count = tree_summary(tree)->threads;
    ThreadWaits *threads = g_new0(ThreadWaits, count);
    g_auto(TracedThreads) traced = traced_threads_index(tree);
    const GPtrArray *traces = traced.traces;
    for (guint i = 0; i < traces->len; i++) {
        for (uint32_t index = trace_summary(traces->pdata[i])->gaps; index-- > 0;) {
            const TraceGap *gap = trace_gap(traces->pdata[i], index);
            const TreeThreadId id = traced_threads_find(&traced, traces->pdata[i], gap->thread);
            if (id != NO_ID)
                threads[id].gaps = g_slist_prepend(threads[id].gaps, (void *)gap);
        }
    }
    return threads;
}

/* The return may be among the events that the thread lost. */
static uint64_t next_loss_ns(ThreadWaits *state, const TreeThread *thread, uint64_t from_ns)
{
    for (; state->gaps; state->gaps = g_slist_delete_link(state->gaps, state->gaps)) {
        const TraceGap *gap = state->gaps->data;
        if (thread->origin_ns + gap->end_ns > from_ns)
            return thread->origin_ns + gap->start_ns;
    }
    return UINT64_MAX;
}

static void *find_last_invocations(const CallTree *tree)
{
    InvocationId *lasts = no_ids_new(tree_summary(tree)->threads);
    for (InvocationId id = 0, count = tree_summary(tree)->invocations; id < count; id++)
        lasts[tree_thread_of(tree, id)] = id;
    return lasts;
}

static bool is_last_of_thread(const CallTree *tree, InvocationId id)
{
    static const TreeIndex index = {find_last_invocations};
    const InvocationId *lasts = tree_index(tree, &index);
    return lasts[tree_thread_of(tree, id)] == id;
}

static void note_call(Waiting *waiting, ThreadWaits *state, InvocationId id)
{
    const TreeCall call = tree_call(waiting->tree, id);
    if (state->open)
        *state->open = MIN(*state->open, call.start_ns);
    state->open = NULL;
    if (call.start_ns < state->until_ns || !can_block(&call, waiting->kind))
        return;
    bitset_add(waiting->waited, id);
    if (call.flags & CALL_RETURNED) {
        state->until_ns = call.end_ns;
        return;
    }
    const TreeThread *thread = tree_thread(waiting->tree, tree_thread_of(waiting->tree, id));
    const uint64_t loss_ns = next_loss_ns(state, thread, call.start_ns);
    const uint64_t end_ns = MAX(MIN(waiting_thread_end_ns(thread), loss_ns), call.start_ns);
    uint64_t *last_seen_ns = g_memdup2(&end_ns, sizeof end_ns);
    g_hash_table_insert(waiting->last_seen, GUINT_TO_POINTER(id), last_seen_ns);
    state->open_id = id;
    state->open = is_last_of_thread(waiting->tree, id) ? NULL : last_seen_ns;
}

/* A thread that is found running outside its open call has left that. A cut stack cannot tell. */
static void note_sample(const CallTree *tree, ThreadWaits *state, InvocationId id)
{
    const uint64_t time_ns = tree_first_sample_ns(tree, id);
    if (!time_ns)
        return;
    while (id != state->open_id && tree_parent_of(tree, id) != NO_ID)
        id = tree_parent_of(tree, id);
    if (id == state->open_id || tree_site(tree, tree_site_of(tree, id))->flags & FRAME_CUT)
        return;
    *state->open = MIN(*state->open, time_ns);
    state->open = NULL;
}

Waiting *waiting_new(const CallTree *tree, WaitingKind kind)
{
    const TreeSummary *summary = tree_summary(tree);
    Waiting *waiting = g_new(Waiting, 1);
    *waiting = (Waiting){tree, kind, bitset_new(summary->invocations),
                         g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    g_autofree ThreadWaits *threads = threads_new(tree);
    const Bitset *candidates = tree_calls_but_instant_locks(tree);
    uint32_t open_calls = 0;
    for (InvocationId id = 0, count = summary->invocations; id < count; id++) {
        if (open_calls == 0 && (id = bitset_next(candidates, id)) == NO_ID)
            break;
        const bool may_wait = tree_is_timed(tree, id) && role_counts(tree_role_of(tree, id), kind);
        if (!may_wait && open_calls == 0)
            continue;
        const bool is_call = tree_call_of(tree, id) != NO_ID;
        if (!is_call && !tree_is_sampled(tree, id))
            continue;
        ThreadWaits *state = &threads[tree_thread_of(tree, id)];
        open_calls -= state->open != NULL;
        if (!is_call && state->open)
            note_sample(tree, state, id);
        else if (is_call && (state->open || may_wait))
            note_call(waiting, state, id);
        open_calls += state->open != NULL;
    }
    for (TreeThreadId id = 0; id < summary->threads; id++)
        g_slist_free(threads[id].gaps);
    return waiting;
}

void waiting_free(Waiting *waiting)
{
    if (!waiting)
        return;
    g_free(waiting->waited);
    g_hash_table_unref(waiting->last_seen);
    g_free(waiting);
}

uint64_t waiting_ns(const Waiting *waiting, InvocationId id)
{
    return waiting_ns_within(waiting, id, ALL_TIME);
}

uint64_t waiting_ns_within(const Waiting *waiting, InvocationId id, TimeWindow window)
{
    if (!bitset_has(waiting->waited, id))
        return 0;
    const TreeCall call = tree_call(waiting->tree, id);
    const uint64_t *end_ns = call.flags & CALL_RETURNED
                                 ? &call.end_ns
                                 : g_hash_table_lookup(waiting->last_seen, GUINT_TO_POINTER(id));
    const uint64_t from_ns = MAX(call.start_ns, window.start_ns);
    const uint64_t to_ns = MIN(*end_ns, window.end_ns);
    return to_ns > from_ns ? to_ns - from_ns : 0;
}
