/* Finds the deadlocks that happened, in the wait-for graph at the end of the trace. A thread leads
 * to the lock or thread that it waits for, and a lock to its holders. Threads are the first
 * nodes. */
#include "common/id_table.h"
#include "common/order.h"
#include "graphsh/locks/deadlock_finders.h"
#include "graphsh/locks/digraph.h"
#include "graphsh/locks/thread_ends.h"

typedef struct {
    const CallTree *tree;
    const Objects *objects;
    const Holds *holds;
    Deadlocks *result;
    uint32_t threads, nodes;
    ThreadEnd *ends;
    GHashTable *by_handle, *by_tid; /* the latest thread, by process image and that */
    GHashTable *by_host_tid;        /* the same, by host and tid */
    GHashTable *takings;            /* by lock and holder: the call that took it */
    GArray *arcs;
    Digraph *holds_of;      /* from each lock to its holds that are not nested; NULL until needed */
    uint32_t *awaited;      /* by thread: the node that it waits for, or NO_ID */
    uint64_t *last_held_ns; /* by lock: the end of its last hold, or 0 */
    uint64_t *last_taken_ns, *last_written_ns; /* by lock: the start of its last hold, or write */
    uint64_t *copies_held_ns; /* by the original of forks' copies: the same, over all of them */
    bool *has_writer;         /* by lock: it is held, and not just for reading */
    uint32_t *deadlock_of;    /* by node: its index in the result, or NO_ID */
} WaitGraph;

static const TraceThread *traced(const WaitGraph *waits, TreeThreadId id)
{
    const TreeThread *thread = tree_thread(waits->tree, id);
    return trace_thread(thread->trace, thread->trace_thread);
}

static const TraceProcess *image_of(const WaitGraph *waits, TreeThreadId id)
{
    return thread_image(tree_thread(waits->tree, id));
}

static uintptr_t host_of(const WaitGraph *waits, TreeThreadId id)
{
    return g_str_hash(trace_host(tree_thread(waits->tree, id)->trace)->boot_id);
}

static bool is_in_shared_memory(const WaitGraph *waits, ObjectId lock)
{
    return object_is_in_shared_memory(objects_get(waits->objects, lock));
}

static void name_threads(WaitGraph *waits)
{
    for (TreeThreadId id = 0; id < waits->threads; id++) {
        if (!tree_thread(waits->tree, id)->trace)
            continue;
        const uintptr_t image = (uintptr_t)image_of(waits, id);
        id_table_set(waits->by_handle, image, traced(waits, id)->handle, id);
        id_table_set(waits->by_tid, image, traced(waits, id)->tid, id);
        id_table_set(waits->by_host_tid, host_of(waits, id), traced(waits, id)->tid, id);
    }
}

static ObjectId first_original(const Objects *objects, ObjectId lock)
{
    while (objects_original(objects, lock) != NO_ID)
        lock = objects_original(objects, lock);
    return lock;
}

static void add_holder(WaitGraph *waits, ObjectId lock, TreeThreadId thread, InvocationId took)
{
    const Arc arc = {waits->threads + lock, thread};
    g_array_append_val(waits->arcs, arc);
    id_table_set(waits->takings, lock, thread, took);
}

static void find_last_takings(WaitGraph *waits)
{
    const Holds *holds = waits->holds;
    for (HoldId id = 0, count = holds_count(holds); id < count; id++) {
        const Hold hold = holds_get(holds, id);
        if (hold.acquire == NO_ID || hold.flags & HOLD_NESTED)
            continue;
        waits->last_taken_ns[hold.lock] = hold.start_ns;
        if (!(hold.flags & HOLD_SHARED))
            waits->last_written_ns[hold.lock] = hold.start_ns;
    }
}

/* A lock in shared memory outlives its holder's process, and a robust one then goes to another. */
static bool was_taken_over(const WaitGraph *waits, const Hold *hold)
{
    const uint64_t *rivals_ns =
        hold->flags & HOLD_SHARED ? waits->last_written_ns : waits->last_taken_ns;
    return rivals_ns[hold->lock] > hold->start_ns;
}

static void find_holders(WaitGraph *waits)
{
    const Holds *holds = waits->holds;
    for (HoldId id = 0, count = holds_count(holds); id < count; id++) {
        const Hold hold = holds_get(holds, id);
        waits->last_held_ns[hold.lock] = MAX(waits->last_held_ns[hold.lock], hold.end_ns);
        if (hold.release == NO_ID && !(hold.flags & HOLD_NESTED) &&
            hold.end_ns >= waits->ends[hold.thread].end_ns && !was_taken_over(waits, &hold)) {
            add_holder(waits, hold.lock, hold.thread, hold.acquire);
            waits->has_writer[hold.lock] |= !(hold.flags & HOLD_SHARED);
        }
    }
    for (ObjectId lock = 0; lock < waits->nodes - waits->threads; lock++) {
        uint64_t *copies_ns = &waits->copies_held_ns[first_original(waits->objects, lock)];
        *copies_ns = MAX(*copies_ns, waits->last_held_ns[lock]);
    }
}

/* An attach reads the holder from the lock, which is valid until the lock is next used. */
static void find_holders_from_before(WaitGraph *waits)
{
    for (TreeThreadId id = 0; id < waits->threads; id++) {
        const InvocationId wait = waits->ends[id].wait;
        const TreeCall call = wait == NO_ID ? (TreeCall){0} : tree_call(waits->tree, wait);
        if (!(call.flags & CALL_FOUND) || !role_takes_lock(call.role) || !call.argument)
            continue;
        const ObjectId lock = objects_lock_of(waits->objects, wait);
        const TreeThreadId holder =
            is_in_shared_memory(waits, lock)
                ? id_table_get(waits->by_host_tid, host_of(waits, id), call.argument)
                : id_table_get(waits->by_tid, (uintptr_t)image_of(waits, id), call.argument);
        if (holder != NO_ID && !waits->last_held_ns[lock] && !waits->has_writer[lock]) {
            add_holder(waits, lock, holder, NO_ID);
            waits->has_writer[lock] = true;
        }
    }
}

static bool has_lasted(const WaitGraph *waits, TreeThreadId id, uint64_t since_ns)
{
    const ThreadEnd *end = &waits->ends[id];
    const TreeCall call = tree_call(waits->tree, end->wait);
    const uint64_t start_ns = MAX(since_ns, call.start_ns);
    return (call.flags & CALL_FOUND && since_ns <= call.start_ns) ||
           (start_ns < end->end_ns && end->end_ns - start_ns >= LONG_WAIT_NS);
}

static uint32_t find_awaited(const WaitGraph *waits, TreeThreadId id)
{
    const InvocationId wait = waits->ends[id].wait;
    if (wait == NO_ID)
        return NO_ID;
    const TreeCall call = tree_call(waits->tree, wait);
    const ObjectId lock = objects_lock_of(waits->objects, wait);
    /* Other processes went on with the lock after this one, or its recording, had ended. */
    if (lock != NO_ID && waits->last_taken_ns[lock] > waits->ends[id].end_ns)
        return NO_ID;
    /* A condition wait must retake its mutex, unless it still holds a recursive one. */
    if (call.role == ROLE_COND_WAIT)
        return lock == NO_ID || id_table_get(waits->takings, lock, id) != NO_ID
                   ? NO_ID
                   : waits->threads + lock;
    if (call.boundary_flags & (BOUNDARY_TRY | BOUNDARY_TIMED))
        return NO_ID;
    if (call.role == ROLE_THREAD_JOIN) {
        const TreeThreadId joined =
            id_table_get(waits->by_handle, (uintptr_t)image_of(waits, id), call.object);
        return joined == id ? NO_ID : joined;
    }
    /* Readers keep a reader out only if the lock prefers writers, and one is waiting. */
    const bool is_barred = call.flags & CALL_WAITED && !objects_is_own_lock(waits->objects, lock) &&
                           (call.role == ROLE_LOCK || waits->has_writer[lock]);
    return is_barred || has_lasted(waits, id, 0) ? waits->threads + lock : NO_ID;
}

/* `before` is the node that leads to the thread, or NO_ID. */
static void add_step(WaitGraph *waits, Deadlock *deadlock, uint32_t before, TreeThreadId thread)
{
    DeadlockStep step = {thread, NO_ID, NO_ID, NO_ID, waits->ends[thread].wait};
    if (before != NO_ID && before >= waits->threads) {
        step.held = before - waits->threads;
        step.took = id_table_get(waits->takings, step.held, thread);
    }
    if (step.waits != NO_ID)
        step.wanted = objects_lock_of(waits->objects, step.waits);
    g_array_append_val(deadlock->steps, step);
    waits->deadlock_of[thread] = deadlock->sample;
}

static uint32_t next_within(const Digraph *graph, const uint32_t *components, uint32_t node)
{
    for (uint32_t i = graph->starts[node]; i < graph->starts[node + 1]; i++)
        if (components[graph->targets[i]] == components[node])
            return graph->targets[i];
    return NO_ID;
}

/* Adds one cycle for each component, as any others belong to the same deadlock. */
static void add_cycles(WaitGraph *waits, const Digraph *graph)
{
    g_autofree uint32_t *components = digraph_components(graph);
    g_autofree bool *walked = g_new0(bool, waits->nodes + 1);
    g_autofree bool *listed = g_new0(bool, waits->nodes + 1);
    for (TreeThreadId id = 0; id < waits->threads; id++) {
        if (listed[components[id]] || next_within(graph, components, id) == NO_ID)
            continue;
        listed[components[id]] = true;
        uint32_t start = id;
        for (; !walked[start]; start = next_within(graph, components, start))
            walked[start] = true;
        Deadlock *deadlock = deadlocks_add(waits->result, DEADLOCK_CYCLE);
        uint32_t node = start;
        do {
            const uint32_t before = node;
            node = next_within(graph, components, node);
            if (node < waits->threads)
                add_step(waits, deadlock, before, node);
        } while (node != start);
        if (deadlock->steps->len == 1)
            deadlock->kind = DEADLOCK_SELF;
    }
}

static void add_gone_holder(WaitGraph *waits, DeadlockKind kind, TreeThreadId waiter,
                            TreeThreadId holder, InvocationId took)
{
    const uint32_t node = waits->awaited[waiter];
    Deadlock *deadlock = deadlocks_add(waits->result, kind);
    add_step(waits, deadlock, NO_ID, waiter);
    const DeadlockStep step = {holder, node - waits->threads, took, NO_ID, NO_ID};
    g_array_append_val(deadlock->steps, step);
    waits->deadlock_of[node] = deadlock->sample;
}

static Digraph *index_holds(const WaitGraph *waits)
{
    g_autoptr(GArray) arcs = ARRAY_OF(Arc);
    for (HoldId id = 0; id < holds_count(waits->holds); id++)
        if (holds_get(waits->holds, id).outer == NO_ID)
            g_array_append_vals(arcs, &(Arc){holds_get(waits->holds, id).lock, id}, 1);
    return digraph_new(objects_count(waits->objects), arcs);
}

/* The earliest hold of a lock that overlaps a span, or NO_ID. */
static HoldId find_hold_during(WaitGraph *waits, ObjectId lock, uint64_t start_ns, uint64_t end_ns)
{
    const Holds *holds = waits->holds;
    waits->holds_of = waits->holds_of ?: index_holds(waits);
    const HoldId *own = waits->holds_of->targets + waits->holds_of->starts[lock];
    const uint32_t count = waits->holds_of->starts[lock + 1] - waits->holds_of->starts[lock];
    uint32_t at = BISECT(middle, 0, count, holds_get(holds, own[middle]).start_ns <= start_ns);
    /* Any reader since the last writer may still hold the lock. */
    while (at > 0 && holds_get(holds, own[--at]).flags & HOLD_SHARED)
        continue;
    for (; at < count && holds_get(holds, own[at]).start_ns < end_ns; at++)
        if (holds_get(holds, own[at]).end_ns > start_ns)
            return own[at];
    return NO_ID;
}

/* The hold of a lock's original that a fork copied into the thread's process, or NO_ID. */
static HoldId find_copied_hold(WaitGraph *waits, TreeThreadId id, ObjectId original)
{
    const CallTree *tree = waits->tree;
    const TreeThread *thread = tree_thread(tree, id);
    const TreeThreadId user = tree_thread_of(tree, objects_get(waits->objects, original)->first);
    const TraceProcess *child = image_of(waits, id);
    while (child->parent != NO_ID && child->parent != traced(waits, user)->process)
        child = trace_process(thread->trace, child->parent);
    const TreeThreadId first = id_table_get(waits->by_tid, (uintptr_t)child, child->pid);
    const CallId creator =
        first == NO_ID
            ? NO_ID
            : trace_thread_creator(thread->trace, tree_thread(tree, first)->trace_thread);
    if (creator == NO_ID)
        return NO_ID;
    const TraceCall fork = trace_call(thread->trace, creator);
    return find_hold_during(waits, original, thread->origin_ns + fork.start_ns,
                            thread->origin_ns + fork.end_ns);
}

/* If the trace does not mark shared memory, the lock may be shared and not a copy. But then its
 * waiter would have taken it once it was free. */
static void add_if_forked(WaitGraph *waits, TreeThreadId id, ObjectId lock)
{
    const Objects *objects = waits->objects;
    const ObjectId original = objects_original(objects, lock);
    if (original == NO_ID || waits->last_held_ns[lock])
        return;
    const bool is_private = objects_get(objects, lock)->naming == OBJECT_BY_SYMBOL;
    if (!has_lasted(waits, id,
                    is_private ? 0 : waits->copies_held_ns[first_original(objects, lock)]))
        return;
    const HoldId copied = find_copied_hold(waits, id, original);
    if (copied == NO_ID)
        return;
    const Hold hold = holds_get(waits->holds, copied);
    add_gone_holder(waits, DEADLOCK_FORKED, id, hold.thread, hold.acquire);
}

static bool waits_to_lock(const WaitGraph *waits, TreeThreadId id)
{
    return waits->awaited[id] != NO_ID &&
           role_takes_lock(tree_role_of(waits->tree, waits->ends[id].wait));
}

/* When a holder ended, or UINT64_MAX. */
static uint64_t gone_ns(const WaitGraph *waits, TreeThreadId holder, ObjectId lock)
{
    const ThreadEnd *end = &waits->ends[holder];
    return is_in_shared_memory(waits, lock) && end->process_ended ? MIN(end->exit_ns, end->end_ns)
                                                                  : end->exit_ns;
}

/* A robust mutex goes to its waiter soon after its holder exits, so the wait must be long. */
static void add_gone_holders(WaitGraph *waits, const Digraph *graph)
{
    for (TreeThreadId id = 0; id < waits->threads; id++) {
        const uint32_t node = waits->awaited[id];
        if (!waits_to_lock(waits, id) || waits->deadlock_of[id] != NO_ID)
            continue;
        for (uint32_t i = graph->starts[node];
             i < graph->starts[node + 1] && waits->deadlock_of[node] == NO_ID; i++) {
            const TreeThreadId holder = graph->targets[i];
            if (has_lasted(waits, id, gone_ns(waits, holder, node - waits->threads)))
                add_gone_holder(waits, DEADLOCK_ABANDONED, id, holder,
                                id_table_get(waits->takings, node - waits->threads, holder));
        }
        if (waits->deadlock_of[node] == NO_ID)
            add_if_forked(waits, id, node - waits->threads);
    }
}

static void add_those_behind(WaitGraph *waits)
{
    for (guint i = 0; i < waits->arcs->len; i++) {
        Arc *arc = &g_array_index(waits->arcs, Arc, i);
        *arc = (Arc){arc->to, arc->from};
    }
    g_autoptr(Digraph) waiters = digraph_new(waits->nodes, waits->arcs);
    g_autoptr(GArray) stuck = ARRAY_OF(uint32_t);
    for (uint32_t node = 0; node < waits->nodes; node++)
        if (waits->deadlock_of[node] != NO_ID)
            g_array_append_val(stuck, node);
    for (guint next = 0; next < stuck->len; next++) {
        const uint32_t node = g_array_index(stuck, uint32_t, next);
        Deadlock *deadlock =
            &g_array_index(waits->result->list, Deadlock, waits->deadlock_of[node]);
        for (uint32_t i = waiters->starts[node]; i < waiters->starts[node + 1]; i++) {
            const uint32_t waiter = waiters->targets[i];
            if (waits->deadlock_of[waiter] != NO_ID)
                continue;
            waits->deadlock_of[waiter] = deadlock->sample;
            g_array_append_val(stuck, waiter);
            if (waiter < waits->threads)
                g_array_append_val(deadlock->behind, waiter);
        }
    }
}

static void waits_clear(WaitGraph *waits)
{
    g_free(waits->ends);
    g_hash_table_unref(waits->by_handle);
    g_hash_table_unref(waits->by_tid);
    g_hash_table_unref(waits->by_host_tid);
    g_hash_table_unref(waits->takings);
    g_array_unref(waits->arcs);
    g_clear_pointer(&waits->holds_of, digraph_free);
    g_free(waits->awaited);
    g_free(waits->last_held_ns);
    g_free(waits->last_taken_ns);
    g_free(waits->last_written_ns);
    g_free(waits->copies_held_ns);
    g_free(waits->has_writer);
    g_free(waits->deadlock_of);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WaitGraph, waits_clear)

void deadlocks_add_actual(Deadlocks *deadlocks, Context *context)
{
    const uint32_t threads = tree_summary(context->tree)->threads;
    const uint32_t objects = objects_count(context_objects(context));
    g_auto(WaitGraph) waits = {.tree = context->tree,
                               .objects = context_objects(context),
                               .holds = context_holds(context),
                               .result = deadlocks,
                               .threads = threads,
                               .nodes = threads + objects,
                               .ends = thread_ends_find(context->tree),
                               .by_handle = id_table_new(),
                               .by_tid = id_table_new(),
                               .by_host_tid = id_table_new(),
                               .takings = id_table_new(),
                               .arcs = ARRAY_OF(Arc),
                               .awaited = g_new0(uint32_t, threads + 1),
                               .last_held_ns = g_new0(uint64_t, objects + 1),
                               .last_taken_ns = g_new0(uint64_t, objects + 1),
                               .last_written_ns = g_new0(uint64_t, objects + 1),
                               .copies_held_ns = g_new0(uint64_t, objects + 1),
                               .has_writer = g_new0(bool, objects + 1),
                               .deadlock_of = no_ids_new(threads + objects)};
    name_threads(&waits);
    find_last_takings(&waits);
    find_holders(&waits);
    find_holders_from_before(&waits);
    for (TreeThreadId id = 0; id < threads; id++) {
        const Arc arc = {id, waits.awaited[id] = find_awaited(&waits, id)};
        if (arc.to != NO_ID)
            g_array_append_val(waits.arcs, arc);
    }
    g_autoptr(Digraph) graph = digraph_new(waits.nodes, waits.arcs);
    add_cycles(&waits, graph);
    add_gone_holders(&waits, graph);
    add_those_behind(&waits);
    for (TreeThreadId id = 0; id < threads; id++)
        if (waits_to_lock(&waits, id) && waits.deadlock_of[id] == NO_ID &&
            has_lasted(&waits, id, 0))
            g_array_append_val(deadlocks->unexplained, waits.ends[id].wait);
}
