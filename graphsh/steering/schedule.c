#include "graphsh/steering/schedule.h"

#include "common/fail.h"
#include "common/id_table.h"
#include "common/order.h"
#include "graphsh/objects/objects.h"
#include "graphsh/steering/lineage.h"

/* A listening socket is known by its inode, which its copies in other processes share. */
typedef struct {
    uint32_t object;
    ThreadId first_thread;
    bool is_shared;
} Listener;

/* The calls from one stack that were no steps, since a thread had this many steps. */
typedef struct {
    uint32_t steps, count;
} Skipped;

typedef struct {
    PlanFile *file;
    const CallTree *tree;
    const Objects *objects;
    Bitset *chosen; /* by ObjectId; NULL for all */
    GHashTable *children;
    GPtrArray *steps; /* a GArray of Step for each ThreadId */
    GArray *listeners, *skipped;
    GHashTable *listener_ids, *skipped_ids;
} Scheduler;

static void scheduler_clear(Scheduler *scheduler)
{
    g_free(scheduler->chosen);
    g_hash_table_unref(scheduler->children);
    g_ptr_array_unref(scheduler->steps);
    g_array_unref(scheduler->listeners);
    g_array_unref(scheduler->skipped);
    g_hash_table_unref(scheduler->listener_ids);
    g_hash_table_unref(scheduler->skipped_ids);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Scheduler, scheduler_clear)

static bool check_replayable(const Trace *trace, GError **error)
{
    const uint32_t needed = GROUP_LOCK | GROUP_THREAD;
    if ((trace_host(trace)->groups & needed) != needed)
        return fail(error,
                    "the trace cannot be replayed: record it with both lock and thread in --watch");
    for (ProcessId id = 0; id < trace_summary(trace)->processes; id++)
        if (trace_process(trace, id)->origin == ORIGIN_ATTACH)
            return fail(error, "the trace cannot be replayed: it is from an attach, and so lacks "
                               "the program's start");
    const TraceSummary *summary = trace_summary(trace);
    if (!summary->complete)
        return fail(error, "the trace cannot be replayed: it is incomplete (%s)", summary->damage);
    if (summary->lost > 0)
        return fail(error,
                    "the trace cannot be replayed: it lost %" G_GUINT64_FORMAT " of its events",
                    summary->lost);
    for (ProcessId id = 1; id < summary->processes && !trace_knows_shared_memory(trace); id++)
        if (trace_process(trace, id)->pid != trace_process(trace, 0)->pid)
            return fail(error, "the trace cannot be replayed: it is too old to tell which locks "
                               "its processes share; record it again");
    return true;
}

/* With the locks go their copies in forked children, and the conditions that are waited with them.
 */
static Bitset *widen_choice(const CallTree *tree, const Objects *objects, const Bitset *locks)
{
    Bitset *chosen = bitset_new(objects_count(objects));
    for (ObjectId id = 0; id < objects_count(objects); id++)
        for (ObjectId copy = id; copy != NO_ID; copy = objects_original(objects, copy))
            if (bitset_has(locks, copy))
                bitset_add(chosen, id);
    for (InvocationId id = 0; id < tree_summary(tree)->invocations; id++) {
        const ObjectId mutex = objects_mutex_of(objects, id);
        if (mutex != NO_ID && bitset_has(chosen, mutex) && objects_of(objects, id) != NO_ID)
            bitset_add(chosen, objects_of(objects, id));
    }
    return chosen;
}

static void add_objects(const Scheduler *scheduler)
{
    for (ObjectId id = 0; id < objects_count(scheduler->objects); id++) {
        const SteeredObject object = {
            .may_be_several = objects_may_be_several(scheduler->objects, id),
            .is_destroyed = objects_end_ns(scheduler->objects, id) != UINT64_MAX};
        g_array_append_val(scheduler->file->objects, object);
    }
}

static Listener *listener_of(Scheduler *scheduler, const TraceCall *call)
{
    const Trace *trace = scheduler->file->trace;
    const uint32_t index =
        trace_find_descriptor(trace, trace_thread(trace, call->thread)->process, call->object);
    const uint64_t inode = index == NO_ID ? 0 : trace_descriptor(trace, index)->identity;
    if (id_table_get(scheduler->listener_ids, inode, 0) == NO_ID) {
        const Listener listener = {scheduler->file->objects->len, call->thread, false};
        id_table_set(scheduler->listener_ids, inode, 0, scheduler->listeners->len);
        g_array_append_val(scheduler->listeners, listener);
        g_array_append_val(scheduler->file->objects, (SteeredObject){0});
    }
    return &g_array_index(scheduler->listeners, Listener,
                          id_table_get(scheduler->listener_ids, inode, 0));
}

static SteeredThread *thread_at(const Scheduler *scheduler, ThreadId id)
{
    return &g_array_index(scheduler->file->threads, SteeredThread, id);
}

static GArray *steps_of(const Scheduler *scheduler, ThreadId id)
{
    return scheduler->steps->pdata[id];
}

/* Where one thread does all the accepting, there is nothing to steer. */
static void find_shared_listeners(Scheduler *scheduler)
{
    const Trace *trace = scheduler->file->trace;
    for (CallId id = 0; id < trace_summary(trace)->calls; id++) {
        if (trace_call_role(trace, id) != ROLE_ACCEPT)
            continue;
        const TraceCall call = trace_call(trace, id);
        Listener *listener = listener_of(scheduler, &call);
        listener->is_shared |= listener->first_thread != call.thread;
        if (listener->is_shared)
            thread_at(scheduler, call.thread)->shares_listener =
                thread_at(scheduler, listener->first_thread)->shares_listener = true;
    }
}

static Skipped *skipped_at(Scheduler *scheduler, ThreadId thread, uint32_t stack)
{
    uint32_t index = id_table_get(scheduler->skipped_ids, thread, stack);
    if (index == NO_ID) {
        id_table_set(scheduler->skipped_ids, thread, stack, index = scheduler->skipped->len);
        g_array_append_val(scheduler->skipped, (Skipped){0});
    }
    Skipped *skipped = &g_array_index(scheduler->skipped, Skipped, index);
    if (skipped->steps != steps_of(scheduler, thread)->len)
        *skipped = (Skipped){steps_of(scheduler, thread)->len, 0};
    return skipped;
}

static bool find_action(Role role, Action *action)
{
    static const struct {
        Role role;
        Action action;
    } rows[] = {{ROLE_LOCK, ACTION_LOCK},          {ROLE_LOCK_SHARED, ACTION_LOCK_SHARED},
                {ROLE_SEM_WAIT, ACTION_SEM_WAIT},  {ROLE_COND_WAIT, ACTION_COND_WAIT},
                {ROLE_COND_SIGNAL, ACTION_SIGNAL}, {ROLE_COND_BROADCAST, ACTION_SIGNAL},
                {ROLE_ACCEPT, ACTION_ACCEPT},      {ROLE_THREAD_CREATE, ACTION_CREATE},
                {ROLE_FORK, ACTION_FORK}};
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        if (rows[i].role == role)
            return *action = rows[i].action, true;
    return false;
}

static Outcome find_outcome(Action action, const TraceCall *call)
{
    if (call->flags & CALL_RETURNED)
        return outcome_of(action, call->result < 0 ? (int)-call->result : 0);
    return action >= ACTION_CREATE ? OUTCOME_SUCCEEDS : OUTCOME_NEVER_RETURNS;
}

/* The recording may end before a new thread is first scheduled. It then has no steps, and like any
 * thread that has not exited, it is held at its next call. */
static ThreadId add_unstarted_thread(Scheduler *scheduler, ThreadId creator)
{
    const SteeredThread thread = {.image = thread_at(scheduler, creator)->image};
    g_ptr_array_add(scheduler->steps, ARRAY_OF(Step));
    return g_array_append_val(scheduler->file->threads, thread)->len - 1;
}

/* Sets the step's object, and returns whether the call is steered. */
static bool find_object(Scheduler *scheduler, InvocationId id, const TraceCall *call, Step *step)
{
    if (step->action >= ACTION_CREATE) {
        step->object = id_table_get(scheduler->children, step->call, 0);
        if (step->object == NO_ID && step->action == ACTION_CREATE)
            step->object = add_unstarted_thread(scheduler, call->thread);
        return true;
    }
    if (step->action == ACTION_ACCEPT) {
        step->object = listener_of(scheduler, call)->object;
        return thread_at(scheduler, call->thread)->shares_listener &&
               step->outcome != OUTCOME_GIVES_UP;
    }
    step->object = objects_of(scheduler->objects, id);
    return step->object != NO_ID &&
           (step->action != ACTION_COND_WAIT ||
            objects_mutex_of(scheduler->objects, id) != NO_ID) &&
           (!scheduler->chosen || bitset_has(scheduler->chosen, step->object));
}

static void add_steps(Scheduler *scheduler, InvocationId id, Action action)
{
    const CallId call_id = tree_call_of(scheduler->tree, id);
    const Trace *trace = scheduler->file->trace;
    const TraceCall call = trace_call(trace, call_id);
    if (trace_boundary(trace, call.boundary)->flags & BOUNDARY_OWN_LOCK ||
        (action == ACTION_FORK && lineage_is_vfork(trace, call_id)))
        return;
    Step step = {.time_ns = call.end_ns,
                 .call = call_id,
                 .stack = plan_file_stack(scheduler->file, call.frame),
                 .action = (uint8_t)action,
                 .outcome = (uint8_t)find_outcome(action, &call)};
    const bool is_step = find_object(scheduler, id, &call, &step);
    if (scheduler->chosen)
        step.skips = skipped_at(scheduler, call.thread, step.stack)->count++;
    if (!is_step)
        return;
    g_array_append_val(steps_of(scheduler, call.thread), step);
    if (action == ACTION_COND_WAIT && step.outcome <= OUTCOME_GIVES_UP) {
        step.object = objects_mutex_of(scheduler->objects, id);
        step.action = ACTION_RETAKE;
        step.outcome = OUTCOME_SUCCEEDS;
        g_array_append_val(steps_of(scheduler, call.thread), step);
    }
}

static void join_threads_steps(Scheduler *scheduler)
{
    GArray *all = scheduler->file->steps;
    for (ThreadId id = 0; id < scheduler->file->threads->len; id++) {
        const GArray *own = steps_of(scheduler, id);
        SteeredThread *thread = thread_at(scheduler, id);
        thread->next_step = thread->first_step = all->len;
        thread->end_step = g_array_append_vals(all, own->data, own->len)->len;
    }
}

/* A lock call that never returned comes after all that did. */
static int compare_steps(const void *first, const void *second)
{
    const Step *a = *(Step *const *)first, *b = *(Step *const *)second;
    return COMPARE(a->object, b->object)
               ?: COMPARE(a->outcome == OUTCOME_NEVER_RETURNS, b->outcome == OUTCOME_NEVER_RETURNS)
               ?: COMPARE(a->time_ns, b->time_ns)
               ?: COMPARE(a, b);
}

static bool takes_nothing_for_itself(const Step *step)
{
    return step->action == ACTION_LOCK_SHARED || step->action == ACTION_COND_WAIT ||
           step->outcome != OUTCOME_SUCCEEDS;
}

/* Whether two steps that follow each other may be taken in either order. A call that never returned
 * might well return if it came before the readers that kept it out. */
static bool commute(const Step *a, const Step *b)
{
    return takes_nothing_for_itself(a) && takes_nothing_for_itself(b) &&
           (a->outcome == OUTCOME_NEVER_RETURNS) == (b->outcome == OUTCOME_NEVER_RETURNS);
}

/* A call's time was read while it held its lock, so times give the order of a lock's holders. All
 * turns follow from one clock, and so no steps wait for each other in a circle. */
static void assign_turns(PlanFile *file)
{
    g_autoptr(GPtrArray) order = g_ptr_array_sized_new(file->steps->len);
    FOR_EACH(Step, step, file->steps)
        if (step_has_turn(step))
            g_ptr_array_add(order, step);
    g_ptr_array_sort(order, compare_steps);
    const Step *last = NULL;
    for (guint i = 0; i < order->len; i++) {
        Step *step = order->pdata[i];
        const uint32_t before = g_array_index(file->objects, SteeredObject, step->object).steps++;
        step->turn = before && last && commute(last, step) ? last->turn : before;
        last = step;
    }
}

bool schedule_fill(PlanFile *file, Context *context, const Bitset *locks, GError **error)
{
    const CallTree *tree = context->tree;
    if (!check_replayable(file->trace, error))
        return false;
    const Objects *objects = context_objects(context);
    g_auto(Scheduler) scheduler = {file,
                                   tree,
                                   objects,
                                   .chosen = locks ? widen_choice(tree, objects, locks) : NULL,
                                   .children = lineage_fill(file, tree),
                                   .listeners = ARRAY_OF(Listener),
                                   .skipped = ARRAY_OF(Skipped),
                                   .listener_ids = id_table_new(),
                                   .skipped_ids = id_table_new()};
    scheduler.steps = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (ThreadId id = 0; id < file->threads->len; id++)
        g_ptr_array_add(scheduler.steps, ARRAY_OF(Step));
    file->header.has_every_lock = !locks;
    add_objects(&scheduler);
    find_shared_listeners(&scheduler);
    Action action;
    for (InvocationId id = 0; id < tree_summary(tree)->invocations; id++)
        if (find_action(tree_role_of(tree, id), &action))
            add_steps(&scheduler, id, action);
    join_threads_steps(&scheduler);
    assign_turns(file);
    return true;
}
