#include "collector/syscalls/goroutines.h"

#include "common/arrays.h"

static const struct {
    const char *name;
    Role role;
    uint32_t flags; /* BoundaryFlags */
} OPERATION_ROWS[GO_OPERATIONS] = {
    [GO_START] = {"runtime.goexit", ROLE_THREAD_START, 0},
    [GO_CREATE] = {"runtime.newproc", ROLE_THREAD_CREATE, 0},
    [GO_WAKE] = {"runtime.ready", ROLE_FUTEX_WAKE, 0},
    [GO_SEND] = {"runtime.ready", ROLE_FUTEX_WAKE, BOUNDARY_SENDS_VALUE},
    [GO_TAKE] = {"runtime.ready", ROLE_FUTEX_WAKE, BOUNDARY_TAKES_VALUE},
    [GO_WAIT] = {"runtime.gopark", ROLE_FUTEX_WAIT, 0},
    [GO_POLL] = {"runtime.gopark", ROLE_POLL, 0},
    [GO_SLEEP] = {"runtime.gopark", ROLE_SLEEP, 0},
};

struct Goroutines {
    Tracee *tracee;
    uint64_t since_ns;
    bool sees_scheduler;
    uint64_t losses, lost_ns; /* how many there have been, and when the last was noticed */
    GHashTable *by_address;   /* of its runtime.g, which a later goroutine may be given */
    GHashTable *by_tid;       /* those that are running */
    uint16_t boundaries[GO_OPERATIONS];
    FunctionId root;
};

typedef struct {
    uint64_t depth;
    StackId stack;
    uint16_t boundary;
} WatchedCall;

struct Goroutine {
    ObservedTask task;
    Goroutines *all;
    uint64_t address;
    enum { UNSEEN, UNSTARTED, RUNNING, PREEMPTED, PARKED } state;
    uint64_t state_ns; /* since when */
    pid_t tid;         /* while it is running */
    GoOperation wait;  /* while it is parked */
    uint64_t losses;   /* those that it has accounted for */
    GArray *calls;     /* WatchedCall, outermost first; or NULL */
};

static TraceWriter *writer_of(const Goroutines *all)
{
    return all->tracee->recording->writer;
}

/* It is described as its frames are, so that the reader sees one function. */
static FunctionId add_function(Goroutines *all, const Module *module, const char *name)
{
    GoFunction function = {0};
    go_table_find_name(module_go_table(module), name, &function);
    const ModuleId id = module_table_id(code_modules(all->tracee->tasks->code), module);
    return trace_writer_add_function(
        writer_of(all), &(TraceFunction){name, NAMED_BY_SYMBOL, id, function.start, .file = ""});
}

Goroutines *goroutines_new(Tracee *tracee, const Module *module, uint64_t since_ns,
                           bool sees_scheduler)
{
    Goroutines *all = g_new(Goroutines, 1);
    *all =
        (Goroutines){tracee, since_ns, sees_scheduler, .by_address = g_hash_table_new(NULL, NULL),
                     .by_tid = g_hash_table_new(NULL, NULL)};
    for (GoOperation operation = 0; operation < GO_OPERATIONS; operation++) {
        const TraceBoundary boundary = {add_function(all, module, OPERATION_ROWS[operation].name),
                                        OPERATION_ROWS[operation].role, GROUP_THREAD,
                                        OPERATION_ROWS[operation].flags};
        all->boundaries[operation] = (uint16_t)trace_writer_add_boundary(writer_of(all), &boundary);
        if (operation == GO_START)
            all->root = boundary.function;
    }
    return all;
}

static void add_event(Goroutine *goroutine, TraceEvent event)
{
    observed_task_end_span(&goroutine->task, event.time_ns);
    traced_thread_write_events(goroutine->task.traced, &event, 1);
}

static void add_operation(Goroutine *goroutine, GoOperation operation, TraceEvent event)
{
    event.boundary = goroutine->all->boundaries[operation];
    add_event(goroutine, event);
}

static void end_turn(Goroutine *goroutine, uint64_t time_ns)
{
    Goroutines *all = goroutine->all;
    if (goroutine->state != RUNNING)
        return;
    if (all->sees_scheduler && goroutine->losses == all->losses && time_ns > goroutine->state_ns &&
        all->tracee->recording->is_sampled)
        trace_writer_add_turn(writer_of(all),
                              &(TraceTurn){goroutine->task.traced->id, (uint32_t)goroutine->tid,
                                           goroutine->state_ns, time_ns, all->root});
    g_hash_table_remove(all->by_tid, GINT_TO_POINTER(goroutine->tid));
    goroutine->state = PREEMPTED;
    goroutine->state_ns = time_ns;
}

static void free_goroutine(Goroutine *goroutine, uint64_t end_ns)
{
    end_turn(goroutine, end_ns ?: clock_now_ns(&goroutine->all->tracee->recording->clock));
    g_hash_table_remove(goroutine->all->by_address, GSIZE_TO_POINTER(goroutine->address));
    traced_thread_free(goroutine->task.traced, end_ns);
    g_clear_pointer(&goroutine->calls, g_array_unref);
    g_free(goroutine);
}

void goroutines_free(Goroutines *all, uint64_t end_ns)
{
    g_autoptr(GList) goroutines = g_hash_table_get_values(all->by_address);
    for (const GList *item = goroutines; item; item = item->next)
        free_goroutine(item->data, end_ns);
    g_hash_table_unref(all->by_address);
    g_hash_table_unref(all->by_tid);
    g_free(all);
}

void goroutines_lose_track(Goroutines *all, uint64_t time_ns)
{
    all->losses++;
    all->lost_ns = time_ns;
}

Goroutine *goroutines_on_thread(const Goroutines *all, pid_t tid)
{
    return g_hash_table_lookup(all->by_tid, GINT_TO_POINTER(tid));
}

static Goroutine *find(const Goroutines *all, uint64_t address)
{
    return g_hash_table_lookup(all->by_address, GSIZE_TO_POINTER(address));
}

static Goroutine *add_goroutine(Goroutines *all, uint64_t address, uint64_t birth, uint64_t time_ns)
{
    Goroutine *goroutine = g_new(Goroutine, 1);
    *goroutine =
        (Goroutine){{.traced = traced_thread_new_goroutine(all->tracee, address, birth, time_ns)},
                    all,
                    address,
                    .state_ns = time_ns,
                    .losses = all->losses};
    g_hash_table_insert(all->by_address, GSIZE_TO_POINTER(address), goroutine);
    return goroutine;
}

static Goroutine *meet(Goroutines *all, uint64_t address)
{
    return find(all, address) ?: add_goroutine(all, address, 0, all->since_ns);
}

/* Whatever it was in may have ended, and it may even be another goroutine by now. The gap is only a
 * mark: those of the threads that lost records say for how long. */
static void account_for_losses(Goroutine *goroutine, uint64_t time_ns)
{
    if (goroutine->losses == goroutine->all->losses)
        return;
    TracedThread *traced = goroutine->task.traced;
    socket_calls_abandon(&traced->socket_calls, traced->tracee->recording->sockets);
    trace_writer_add_gap(writer_of(goroutine->all), &(TraceGap){traced->id, goroutine->all->lost_ns,
                                                                goroutine->all->lost_ns, 0});
    end_turn(goroutine, time_ns);
    goroutine->task = (ObservedTask){.traced = traced};
    goroutine->state = UNSEEN;
    goroutine->losses = goroutine->all->losses;
    g_clear_pointer(&goroutine->calls, g_array_unref);
}

static void resume(Goroutine *goroutine, uint64_t time_ns)
{
    ObservedTask *task = &goroutine->task;
    if (goroutine->state == UNSTARTED) {
        add_operation(goroutine, GO_START,
                      (TraceEvent){time_ns, .phase = PHASE_ENTER, .object = goroutine->address});
    } else if (goroutine->state == PARKED) {
        task->last_ns = 0;
        add_operation(
            goroutine, goroutine->wait,
            (TraceEvent){time_ns, .phase = PHASE_EXIT, .value = goroutine->wait == GO_POLL});
    } else if (goroutine->state == PREEMPTED && time_ns > goroutine->state_ns) {
        observed_task_hear(
            task, &(ThreadNews){.off_ns = time_ns - goroutine->state_ns, .was_preempted = true});
    }
}

Goroutine *goroutines_run(Goroutines *all, pid_t tid, uint64_t address, uint64_t time_ns)
{
    Goroutine *former = goroutines_on_thread(all, tid);
    if (former && former->address != address)
        end_turn(former, time_ns);
    if (!address)
        return NULL;
    Goroutine *goroutine = meet(all, address);
    account_for_losses(goroutine, time_ns);
    /* It may have been parked since its last call, which is no time on or off the processor. */
    if (!all->sees_scheduler)
        goroutine->task.last_ns = 0;
    if (goroutine->state == RUNNING && goroutine->tid == tid)
        return goroutine;
    end_turn(goroutine, time_ns);
    resume(goroutine, time_ns);
    goroutine->state = RUNNING;
    goroutine->state_ns = time_ns;
    goroutine->tid = tid;
    g_hash_table_insert(all->by_tid, GINT_TO_POINTER(tid), goroutine);
    return goroutine;
}

void goroutines_create(Goroutines *all, Goroutine *parent, StackId stack, uint64_t address,
                       uint64_t birth, uint64_t time_ns)
{
    Goroutine *former = find(all, address);
    if (former && former == parent)
        return;
    if (former)
        free_goroutine(former, time_ns);
    if (parent) {
        add_operation(parent, GO_CREATE,
                      (TraceEvent){time_ns, stack, .phase = PHASE_ENTER, .value = birth});
        add_operation(parent, GO_CREATE,
                      (TraceEvent){time_ns, .phase = PHASE_EXIT, .object = address});
    }
    add_goroutine(all, address, parent ? birth : 0, time_ns)->state = UNSTARTED;
}

ObservedTask *goroutine_task(Goroutine *goroutine)
{
    return &goroutine->task;
}

void goroutine_park(Goroutine *goroutine, GoOperation wait, StackId stack, uint64_t time_ns)
{
    add_operation(goroutine, wait,
                  (TraceEvent){time_ns, stack, .phase = PHASE_ENTER,
                               .object = wait == GO_WAIT ? goroutine->address : 0});
    end_turn(goroutine, time_ns);
    goroutine->state = PARKED;
    goroutine->wait = wait;
}

void goroutine_wake(Goroutine *waker, GoOperation wake, uint64_t address, StackId stack,
                    uint64_t time_ns)
{
    Goroutine *woken = meet(waker->all, address);
    account_for_losses(woken, time_ns);
    /* It was parked before anything was watched, in a place that nothing tells. */
    if (woken->state == UNSEEN)
        goroutine_park(woken, GO_WAIT, STACK_CUT, time_ns - 1);
    /* A deadline or a close can end a wait for the network, but hands nothing on. */
    const bool ends_wait = woken->state == PARKED && woken->wait == GO_WAIT;
    add_operation(
        waker, wake,
        (TraceEvent){time_ns, stack, .phase = PHASE_WHOLE, .object = address, .value = ends_wait});
}

static const WatchedCall *innermost_call(const Goroutine *goroutine)
{
    const GArray *calls = goroutine->calls;
    return calls && calls->len ? &g_array_index(calls, WatchedCall, calls->len - 1) : NULL;
}

static void end_call(Goroutine *goroutine, uint8_t flags, uint64_t result, uint64_t time_ns)
{
    const WatchedCall *call = innermost_call(goroutine);
    add_event(goroutine, (TraceEvent){time_ns, call->stack, call->boundary, PHASE_END, flags,
                                      .value = result});
    g_array_set_size(goroutine->calls, goroutine->calls->len - 1);
}

void goroutine_note_depth(Goroutine *goroutine, uint64_t depth, uint64_t time_ns)
{
    while (innermost_call(goroutine) && innermost_call(goroutine)->depth > depth)
        end_call(goroutine, EVENT_BOUND, 0, time_ns);
}

void goroutine_enter(Goroutine *goroutine, BoundaryId boundary, StackId stack, uint64_t depth,
                     uint64_t time_ns)
{
    goroutine_note_depth(goroutine, depth - 1, time_ns);
    const WatchedCall call = {depth, stack, (uint16_t)boundary};
    goroutine->calls = goroutine->calls ?: ARRAY_OF(WatchedCall);
    g_array_append_val(goroutine->calls, call);
    add_event(goroutine,
              (TraceEvent){time_ns, stack, call.boundary, PHASE_ENTER, .flags = EVENT_PROBED});
}

void goroutine_return(Goroutine *goroutine, uint64_t result, uint64_t depth, uint64_t time_ns)
{
    goroutine_note_depth(goroutine, depth, time_ns);
    if (innermost_call(goroutine) && innermost_call(goroutine)->depth == depth)
        end_call(goroutine, 0, result, time_ns);
}

void goroutine_exit(Goroutine *goroutine, uint64_t time_ns)
{
    goroutine_note_depth(goroutine, 0, time_ns);
    trace_writer_update_thread(writer_of(goroutine->all), goroutine->task.traced->id,
                               &(TraceThreadState){.exited = true});
    free_goroutine(goroutine, time_ns);
}
