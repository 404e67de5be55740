/* Deadlocks that happened. They lie in the graph of the last moment, in which a thread leads to the
 * lock or thread that it waits for, and a lock to its holders. Threads come first among its nodes.
 */
#include "common/id_table.h"
#include "graphsh/locks/deadlock_finders.h"
#include "graphsh/locks/digraph.h"
#include "graphsh/locks/fates.h"

/* A wait that the trace alone does not prove endless must have lasted this long. */
#define PATIENCE_NS UINT64_C(100000000)

typedef struct {
    const CallTree *tree;
    const Objects *objects;
    const Holds *holds;
    Deadlocks *result;
    uint32_t threads, nodes;
    Fate *fates;
    GHashTable *by_handle, *by_tid; /* the latest thread, by process image and that */
    GHashTable *by_host_tid;        /* the same, by host and tid */
    GHashTable *takings;            /* by lock and holder: the call that took it */
    GArray *arcs;
    uint32_t *awaited;                         /* by thread: the node that it waits for, or NO_ID */
    uint64_t *last_held_ns;                    /* by lock: the end of its last hold, or 0 */
    uint64_t *last_taken_ns, *last_written_ns; /* by lock: the start of its last hold, or write */
    uint64_t *kin_held_ns; /* by the original of forks' copies: the same, over all of them */
    bool *has_writer;      /* by lock: it is held, and not just for reading */
    uint32_t *deadlock_of; /* by node: its index in the result, or NO_ID */
} Scene;

static const TraceThread *traced(const Scene *scene, TreeThreadId id)
{
    const TreeThread *thread = tree_thread(scene->tree, id);
    return trace_thread(thread->trace, thread->trace_thread);
}

static const TraceProcess *image_of(const Scene *scene, TreeThreadId id)
{
    return thread_image(tree_thread(scene->tree, id));
}

static uintptr_t host_of(const Scene *scene, TreeThreadId id)
{
    return g_str_hash(trace_host(tree_thread(scene->tree, id)->trace)->boot_id);
}

static bool is_in_shared_memory(const Scene *scene, ObjectId lock)
{
    return object_is_in_shared_memory(objects_get(scene->objects, lock));
}

static void name_threads(Scene *scene)
{
    for (TreeThreadId id = 0; id < scene->threads; id++) {
        if (!tree_thread(scene->tree, id)->trace)
            continue;
        const uintptr_t image = (uintptr_t)image_of(scene, id);
        id_table_set(scene->by_handle, image, traced(scene, id)->handle, id);
        id_table_set(scene->by_tid, image, traced(scene, id)->tid, id);
        id_table_set(scene->by_host_tid, host_of(scene, id), traced(scene, id)->tid, id);
    }
}

static ObjectId first_original(const Objects *objects, ObjectId lock)
{
    while (objects_original(objects, lock) != NO_ID)
        lock = objects_original(objects, lock);
    return lock;
}

static void add_holder(Scene *scene, ObjectId lock, TreeThreadId thread, InvocationId took)
{
    const Arc arc = {scene->threads + lock, thread};
    g_array_append_val(scene->arcs, arc);
    id_table_set(scene->takings, lock, thread, took);
}

static void find_last_takings(Scene *scene)
{
    const Holds *holds = scene->holds;
    for (HoldId id = 0, count = holds_count(holds); id < count; id++) {
        const Hold *hold = holds_get(holds, id);
        if (hold->acquire == NO_ID || hold->flags & HOLD_NESTED)
            continue;
        scene->last_taken_ns[hold->lock] = hold->start_ns;
        if (!(hold->flags & HOLD_SHARED))
            scene->last_written_ns[hold->lock] = hold->start_ns;
    }
}

/* A lock in shared memory outlives its holder's process, and a robust one then goes to another. */
static bool was_taken_over(const Scene *scene, const Hold *hold)
{
    const uint64_t *rivals_ns =
        hold->flags & HOLD_SHARED ? scene->last_written_ns : scene->last_taken_ns;
    return rivals_ns[hold->lock] > hold->start_ns;
}

static void find_holders(Scene *scene)
{
    const Holds *holds = scene->holds;
    for (HoldId id = 0, count = holds_count(holds); id < count; id++) {
        const Hold *hold = holds_get(holds, id);
        scene->last_held_ns[hold->lock] = MAX(scene->last_held_ns[hold->lock], hold->end_ns);
        if (hold->release == NO_ID && !(hold->flags & HOLD_NESTED) &&
            hold->end_ns >= scene->fates[hold->thread].end_ns && !was_taken_over(scene, hold)) {
            add_holder(scene, hold->lock, hold->thread, hold->acquire);
            scene->has_writer[hold->lock] |= !(hold->flags & HOLD_SHARED);
        }
    }
    for (ObjectId lock = 0; lock < scene->nodes - scene->threads; lock++) {
        uint64_t *kin_ns = &scene->kin_held_ns[first_original(scene->objects, lock)];
        *kin_ns = MAX(*kin_ns, scene->last_held_ns[lock]);
    }
}

/* An attach reads the holder out of the lock. That stands if the lock has not been used since. */
static void find_holders_from_before(Scene *scene)
{
    for (TreeThreadId id = 0; id < scene->threads; id++) {
        const InvocationId wait = scene->fates[id].wait;
        const TreeCall call = wait == NO_ID ? (TreeCall){0} : tree_call(scene->tree, wait);
        if (!(call.flags & CALL_FOUND) || !role_takes_lock(call.role) || !call.argument)
            continue;
        const ObjectId lock = objects_lock_of(scene->objects, wait);
        const TreeThreadId holder =
            is_in_shared_memory(scene, lock)
                ? id_table_get(scene->by_host_tid, host_of(scene, id), call.argument)
                : id_table_get(scene->by_tid, (uintptr_t)image_of(scene, id), call.argument);
        if (holder != NO_ID && !scene->last_held_ns[lock] && !scene->has_writer[lock]) {
            add_holder(scene, lock, holder, NO_ID);
            scene->has_writer[lock] = true;
        }
    }
}

static bool has_lasted(const Scene *scene, TreeThreadId id, uint64_t since_ns)
{
    const Fate *fate = &scene->fates[id];
    const TreeCall call = tree_call(scene->tree, fate->wait);
    const uint64_t start_ns = MAX(since_ns, call.start_ns);
    return (call.flags & CALL_FOUND && since_ns <= call.start_ns) ||
           (start_ns < fate->end_ns && fate->end_ns - start_ns >= PATIENCE_NS);
}

static uint32_t find_awaited(const Scene *scene, TreeThreadId id)
{
    const InvocationId wait = scene->fates[id].wait;
    if (wait == NO_ID)
        return NO_ID;
    const TreeCall call = tree_call(scene->tree, wait);
    const ObjectId lock = objects_lock_of(scene->objects, wait);
    /* Other processes went on with the lock after this one, or its recording, had ended. */
    if (lock != NO_ID && scene->last_taken_ns[lock] > scene->fates[id].end_ns)
        return NO_ID;
    /* However a condition wait ends, it must have its mutex back. A recursive one it may have. */
    if (call.role == ROLE_COND_WAIT)
        return lock == NO_ID || id_table_get(scene->takings, lock, id) != NO_ID
                   ? NO_ID
                   : scene->threads + lock;
    if (call.boundary_flags & (BOUNDARY_TRY | BOUNDARY_TIMED))
        return NO_ID;
    if (call.role == ROLE_THREAD_JOIN) {
        const TreeThreadId joined =
            id_table_get(scene->by_handle, (uintptr_t)image_of(scene, id), call.object);
        return joined == id ? NO_ID : joined;
    }
    /* Readers keep a reader out only if the lock prefers writers, and one is waiting. */
    const bool is_barred =
        call.flags & CALL_WAITED && (call.role == ROLE_LOCK || scene->has_writer[lock]);
    return is_barred || has_lasted(scene, id, 0) ? scene->threads + lock : NO_ID;
}

/* `before` is the node that leads to the thread, or NO_ID. */
static void add_step(Scene *scene, Deadlock *deadlock, uint32_t before, TreeThreadId thread)
{
    DeadlockStep step = {thread, NO_ID, NO_ID, NO_ID, scene->fates[thread].wait};
    if (before != NO_ID && before >= scene->threads) {
        step.held = before - scene->threads;
        step.took = id_table_get(scene->takings, step.held, thread);
    }
    if (step.waits != NO_ID)
        step.wanted = objects_lock_of(scene->objects, step.waits);
    g_array_append_val(deadlock->steps, step);
    scene->deadlock_of[thread] = deadlock->sample;
}

static uint32_t next_within(const Digraph *graph, const uint32_t *components, uint32_t node)
{
    for (uint32_t i = graph->starts[node]; i < graph->starts[node + 1]; i++)
        if (components[graph->targets[i]] == components[node])
            return graph->targets[i];
    return NO_ID;
}

/* One for each component: any further cycles in it are the same standstill. */
static void add_cycles(Scene *scene, const Digraph *graph)
{
    g_autofree uint32_t *components = digraph_components(graph);
    g_autofree bool *walked = g_new0(bool, scene->nodes + 1);
    g_autofree bool *listed = g_new0(bool, scene->nodes + 1);
    for (TreeThreadId id = 0; id < scene->threads; id++) {
        if (listed[components[id]] || next_within(graph, components, id) == NO_ID)
            continue;
        listed[components[id]] = true;
        uint32_t start = id;
        for (; !walked[start]; start = next_within(graph, components, start))
            walked[start] = true;
        Deadlock *deadlock = deadlocks_add(scene->result, DEADLOCK_CYCLE);
        uint32_t node = start;
        do {
            const uint32_t before = node;
            node = next_within(graph, components, node);
            if (node < scene->threads)
                add_step(scene, deadlock, before, node);
        } while (node != start);
        if (deadlock->steps->len == 1)
            deadlock->kind = DEADLOCK_SELF;
    }
}

static void add_gone_holder(Scene *scene, DeadlockKind kind, TreeThreadId waiter,
                            TreeThreadId holder, InvocationId took)
{
    const uint32_t node = scene->awaited[waiter];
    Deadlock *deadlock = deadlocks_add(scene->result, kind);
    add_step(scene, deadlock, NO_ID, waiter);
    const DeadlockStep step = {holder, node - scene->threads, took, NO_ID, NO_ID};
    g_array_append_val(deadlock->steps, step);
    scene->deadlock_of[node] = deadlock->sample;
}

/* The hold of a lock's original that a fork copied into the thread's process, or NULL. */
static const Hold *find_copied_hold(const Scene *scene, TreeThreadId id, ObjectId original)
{
    const CallTree *tree = scene->tree;
    const TreeThread *thread = tree_thread(tree, id);
    const TreeThreadId user = tree_thread_of(tree, objects_get(scene->objects, original)->first);
    const TraceProcess *child = image_of(scene, id);
    while (child->parent != NO_ID && child->parent != traced(scene, user)->process)
        child = trace_process(thread->trace, child->parent);
    const TreeThreadId first = id_table_get(scene->by_tid, (uintptr_t)child, child->pid);
    const CallId creator =
        first == NO_ID
            ? NO_ID
            : trace_thread_creator(thread->trace, tree_thread(tree, first)->trace_thread);
    if (creator == NO_ID)
        return NULL;
    const TraceCall fork = trace_call(thread->trace, creator);
    g_autoptr(GArray) ids = g_array_new(false, false, sizeof(HoldId));
    holds_find_during(scene->holds, original, thread->origin_ns + fork.start_ns,
                      thread->origin_ns + fork.end_ns, ids);
    return ids->len ? holds_get(scene->holds, g_array_index(ids, HoldId, 0)) : NULL;
}

/* In a trace that does not know shared memory the lock may be no copy, but then its waiter would
 * have had it once it fell free. */
static void add_if_forked(Scene *scene, TreeThreadId id, ObjectId lock)
{
    const Objects *objects = scene->objects;
    const ObjectId original = objects_original(objects, lock);
    if (original == NO_ID || scene->last_held_ns[lock])
        return;
    const bool is_private = objects_get(objects, lock)->naming == OBJECT_BY_SYMBOL;
    if (!has_lasted(scene, id, is_private ? 0 : scene->kin_held_ns[first_original(objects, lock)]))
        return;
    const Hold *hold = find_copied_hold(scene, id, original);
    if (hold)
        add_gone_holder(scene, DEADLOCK_FORKED, id, hold->thread, hold->acquire);
}

static bool waits_to_lock(const Scene *scene, TreeThreadId id)
{
    return scene->awaited[id] != NO_ID &&
           role_takes_lock(tree_role_of(scene->tree, scene->fates[id].wait));
}

/* When a holder ceased to be, or UINT64_MAX. */
static uint64_t gone_ns(const Scene *scene, TreeThreadId holder, ObjectId lock)
{
    const Fate *fate = &scene->fates[holder];
    return is_in_shared_memory(scene, lock) && fate->process_ended
               ? MIN(fate->exit_ns, fate->end_ns)
               : fate->exit_ns;
}

/* A robust mutex goes to its waiter soon after its holder's exit, hence the patience. */
static void add_gone_holders(Scene *scene, const Digraph *graph)
{
    for (TreeThreadId id = 0; id < scene->threads; id++) {
        const uint32_t node = scene->awaited[id];
        if (!waits_to_lock(scene, id) || scene->deadlock_of[id] != NO_ID)
            continue;
        for (uint32_t i = graph->starts[node];
             i < graph->starts[node + 1] && scene->deadlock_of[node] == NO_ID; i++) {
            const TreeThreadId holder = graph->targets[i];
            if (has_lasted(scene, id, gone_ns(scene, holder, node - scene->threads)))
                add_gone_holder(scene, DEADLOCK_ABANDONED, id, holder,
                                id_table_get(scene->takings, node - scene->threads, holder));
        }
        if (scene->deadlock_of[node] == NO_ID)
            add_if_forked(scene, id, node - scene->threads);
    }
}

static void add_those_behind(Scene *scene)
{
    for (guint i = 0; i < scene->arcs->len; i++) {
        Arc *arc = &g_array_index(scene->arcs, Arc, i);
        *arc = (Arc){arc->to, arc->from};
    }
    g_autoptr(Digraph) waiters = digraph_new(scene->nodes, scene->arcs);
    g_autoptr(GArray) stuck = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t node = 0; node < scene->nodes; node++)
        if (scene->deadlock_of[node] != NO_ID)
            g_array_append_val(stuck, node);
    for (guint next = 0; next < stuck->len; next++) {
        const uint32_t node = g_array_index(stuck, uint32_t, next);
        Deadlock *deadlock =
            &g_array_index(scene->result->list, Deadlock, scene->deadlock_of[node]);
        for (uint32_t i = waiters->starts[node]; i < waiters->starts[node + 1]; i++) {
            const uint32_t waiter = waiters->targets[i];
            if (scene->deadlock_of[waiter] != NO_ID)
                continue;
            scene->deadlock_of[waiter] = deadlock->sample;
            g_array_append_val(stuck, waiter);
            if (waiter < scene->threads)
                g_array_append_val(deadlock->behind, waiter);
        }
    }
}

static void scene_clear(Scene *scene)
{
    g_free(scene->fates);
    g_hash_table_unref(scene->by_handle);
    g_hash_table_unref(scene->by_tid);
    g_hash_table_unref(scene->by_host_tid);
    g_hash_table_unref(scene->takings);
    g_array_unref(scene->arcs);
    g_free(scene->awaited);
    g_free(scene->last_held_ns);
    g_free(scene->last_taken_ns);
    g_free(scene->last_written_ns);
    g_free(scene->kin_held_ns);
    g_free(scene->has_writer);
    g_free(scene->deadlock_of);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Scene, scene_clear)

void deadlocks_add_actual(Deadlocks *deadlocks, Context *context)
{
    const uint32_t threads = tree_summary(context->tree)->threads;
    const uint32_t objects = objects_count(context_objects(context));
    g_auto(Scene) scene = {.tree = context->tree,
                           .objects = context_objects(context),
                           .holds = context_holds(context),
                           .result = deadlocks,
                           .threads = threads,
                           .nodes = threads + objects,
                           .fates = fates_find(context->tree),
                           .by_handle = id_table_new(),
                           .by_tid = id_table_new(),
                           .by_host_tid = id_table_new(),
                           .takings = id_table_new(),
                           .arcs = g_array_new(false, false, sizeof(Arc)),
                           .awaited = g_new0(uint32_t, threads + 1),
                           .last_held_ns = g_new0(uint64_t, objects + 1),
                           .last_taken_ns = g_new0(uint64_t, objects + 1),
                           .last_written_ns = g_new0(uint64_t, objects + 1),
                           .kin_held_ns = g_new0(uint64_t, objects + 1),
                           .has_writer = g_new0(bool, objects + 1),
                           .deadlock_of = g_new0(uint32_t, threads + objects + 1)};
    for (uint32_t node = 0; node < scene.nodes; node++)
        scene.deadlock_of[node] = NO_ID;
    name_threads(&scene);
    find_last_takings(&scene);
    find_holders(&scene);
    find_holders_from_before(&scene);
    for (TreeThreadId id = 0; id < threads; id++) {
        const Arc arc = {id, scene.awaited[id] = find_awaited(&scene, id)};
        if (arc.to != NO_ID)
            g_array_append_val(scene.arcs, arc);
    }
    g_autoptr(Digraph) graph = digraph_new(scene.nodes, scene.arcs);
    add_cycles(&scene, graph);
    add_gone_holders(&scene, graph);
    add_those_behind(&scene);
    for (TreeThreadId id = 0; id < threads; id++)
        if (waits_to_lock(&scene, id) && scene.deadlock_of[id] == NO_ID &&
            has_lasted(&scene, id, 0))
            g_array_append_val(deadlocks->unexplained, scene.fates[id].wait);
}
