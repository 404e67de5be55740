#include "collector/capture/task_table.h"

#include "collector/capture/boundaries.h"
#include "collector/capture/io_uring.h"
#include "collector/capture/program_name.h"
#include "collector/capture/shared_mappings.h"
#include "collector/os/procfs.h"
#include "common/arrays.h"

TaskTable *task_table_new(Recording *recording, Code *code, ObjectNamer *objects)
{
    TaskTable *tasks = g_new(TaskTable, 1);
    *tasks =
        (TaskTable){recording,
                    code,
                    objects,
                    launches_new(recording),
                    .by_pid = g_hash_table_new(NULL, NULL),
                    .threads = g_hash_table_new(NULL, NULL),
                    .programs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return tasks;
}

void task_table_free(TaskTable *tasks)
{
    launches_free(tasks->launches);
    g_hash_table_unref(tasks->by_pid);
    g_hash_table_unref(tasks->programs);
    g_hash_table_unref(tasks->threads);
    g_free(tasks);
}

Tracee *task_table_find(const TaskTable *tasks, pid_t pid)
{
    return g_hash_table_lookup(tasks->by_pid, GINT_TO_POINTER(pid));
}

static TracedThread *find_thread(const Tracee *tracee, pid_t tid)
{
    return tracee ? g_hash_table_lookup(tracee->by_tid, GINT_TO_POINTER(tid)) : NULL;
}

TracedThread *task_table_find_thread(const TaskTable *tasks, pid_t pid, pid_t tid)
{
    return find_thread(task_table_find(tasks, pid), tid);
}

void task_table_read_mappings(TaskTable *tasks, uint64_t time_ns)
{
    HASH_TABLE_FOR_EACH(tasks->by_pid, pid, tracee)
        shared_mappings_read(tracee, time_ns);
}

void task_table_look_for_io_uring(TaskTable *tasks, uint64_t now_ns)
{
    enum { MAX_LOOKS = 8 };
    unsigned looks = 0;
    HASH_TABLE_FOR_EACH(tasks->by_pid, pid, tracee)
        if (looks < MAX_LOOKS)
            looks += io_uring_look_for(tracee, now_ns);
}

void task_table_end_framing(TaskTable *tasks)
{
    Recording *recording = tasks->recording;
    HASH_TABLE_FOR_EACH(tasks->threads, key, thread)
        socket_calls_abandon(&((TracedThread *)thread)->socket_calls, recording->sockets);
    g_clear_pointer(&recording->sockets, socket_queue_free);
}

Tracee *tracee_hold(Tracee *tracee)
{
    tracee->extra_holders++;
    return tracee;
}

void task_table_retire(TaskTable *tasks, pid_t pid)
{
    void *former = NULL;
    if (g_hash_table_steal_extended(tasks->by_pid, GINT_TO_POINTER(pid), NULL, &former))
        ((Tracee *)former)->replaced = true;
}

static Tracee *take_awaited(TaskTable *tasks, pid_t pid)
{
    Tracee *tracee = task_table_find(tasks, pid);
    if (!tracee || !tracee->awaits_shim)
        return NULL;
    tracee->awaits_shim = false;
    return tracee_hold(tracee);
}

static Tracee *add_tracee(TaskTable *tasks, pid_t pid, const TraceProcess *process)
{
    Tracee *tracee = g_new0(Tracee, 1);
    tracee->tasks = tasks;
    tracee->recording = tasks->recording;
    tracee->id = trace_writer_add_process(tasks->recording->writer, process);
    tracee->pid = pid;
    tracee->program = g_strdup(process->program);
    tracee->threads = g_hash_table_new(g_int64_hash, g_int64_equal);
    tracee->ringless = g_ptr_array_new();
    tracee->by_tid = g_hash_table_new(NULL, NULL);
    if (!pid)
        return tracee;
    task_table_retire(tasks, pid);
    g_hash_table_insert(tasks->by_pid, GINT_TO_POINTER(pid), tracee);
    return tracee;
}

Tracee *tracee_new_as(TaskTable *tasks, TraceProcess process)
{
    const pid_t pid = (pid_t)process.pid, readable = process.program ? 0 : pid;
    char *executable = procfs_link("%d/exe", readable) ?: g_strdup("");
    g_autofree char *program = g_strdup(process.program) ?: program_name_find(pid, executable);
    process.program = program;
    Tracee *tracee = add_tracee(tasks, pid, &process);
    tracee->executable = executable;
    g_hash_table_insert(tasks->programs, g_strdup(executable), g_strdup(program));
    tracee->space =
        address_space_new(tasks->code, tracee->id, readable, tracee->program, process.start_ns);
    tracee->ever_shared = g_array_new(false, false, sizeof(Extent));
    shared_mappings_read(tracee, process.start_ns);
    return tracee;
}

static void warn_of_go(const Tracee *tracee)
{
    g_autoptr(GArray) modules = address_space_known_modules(tracee->space);
    FOR_EACH(Location, at, modules)
        if (module_go_table(at->module->module) && tracee->recording->groups & GROUP_SOCKET)
            recording_note(tracee->recording, NOTE_WARNING,
                           "%s has Go code, whose system calls and requests are not seen this way; "
                           "as root, --syscalls shows them",
                           module_name(at->module->module));
}

Tracee *tracee_new(TaskTable *tasks, pid_t pid, ProcessOrigin origin, ProcessId launcher)
{
    const TraceProcess process = {(uint32_t)pid, origin, launcher,
                                  .start_ns = clock_now_ns(&tasks->recording->clock)};
    Tracee *tracee = take_awaited(tasks, pid) ?: tracee_new_as(tasks, process);
    warn_of_go(tracee);
    return tracee;
}

Tracee *tracee_fork(const Tracee *from, bool is_parent, pid_t pid, const ThreadNote *first,
                    uint64_t time_ns)
{
    const TraceProcess process = {(uint32_t)(pid ? pid : first->pid), ORIGIN_FORK,
                                  is_parent ? from->id : NO_ID, from->program, time_ns};
    Tracee *awaited = take_awaited(from->tasks, pid);
    Tracee *tracee = awaited ?: add_tracee(from->tasks, pid, &process);
    tracee->namespaced = pid != first->pid;
    if (awaited)
        return awaited;
    tracee->needs_breakpoints = from->needs_breakpoints;
    tracee->executable = g_strdup(from->executable);
    tracee->space = address_space_fork(from->space, tracee->id);
    if (!is_parent)
        address_space_restate(tracee->space, tracee->id, time_ns);
    tracee->ever_shared = g_array_ref(from->ever_shared);
    /* An unrecorded fork may have been long ago, so the parent's mappings may differ. */
    if (!is_parent || !first->birth)
        shared_mappings_read(tracee, is_parent ? clock_now_ns(&from->recording->clock) : time_ns);
    return tracee;
}

Tracee *tracee_meet(TaskTable *tasks, pid_t pid, const Tracee *ancestor)
{
    Tracee *tracee = task_table_find(tasks, pid);
    if (tracee)
        return tracee_hold(tracee);
    tracee = ancestor ? tracee_fork(ancestor, true, pid, &(ThreadNote){.pid = pid},
                                    clock_now_ns(&tasks->recording->clock))
                      : tracee_new(tasks, pid, ORIGIN_ATTACH, NO_ID);
    tracee->awaits_shim = true;
    return tracee;
}

Tracee *tracee_meet_exec(TaskTable *tasks, pid_t pid, const Tracee *ancestor, uint64_t birth)
{
    const ProcessId launcher = launches_remove(tasks->launches, birth);
    task_table_retire(tasks, pid);
    return tracee_new(tasks, pid, ancestor ? ORIGIN_EXEC : ORIGIN_START,
                      launcher == NO_ID && ancestor ? ancestor->id : launcher);
}

void tracee_restate(Tracee *tracee)
{
    const TraceProcess process = {(uint32_t)tracee->pid, ORIGIN_ATTACH, NO_ID, tracee->program, 0};
    object_namer_forget(tracee->tasks->objects, tracee);
    tracee->id = trace_writer_add_process(tracee->recording->writer, &process);
    address_space_restate(tracee->space, tracee->id, 0);
    shared_mappings_read(tracee, 0);
    if (tracee->ended)
        trace_writer_end_process(tracee->recording->writer, tracee->id, 1);
}

void traced_thread_restate(TracedThread *thread)
{
    TraceWriter *writer = thread->tracee->recording->writer;
    const TraceThread described = {thread->tracee->id, (uint32_t)thread->tid, thread->handle, 0, 0};
    thread->id = trace_writer_add_thread(writer, &described);
    socket_calls_abandon(&thread->socket_calls, thread->tracee->recording->sockets);
    trace_writer_update_thread(
        writer, thread->id, &(TraceThreadState){.name = thread->name, .end_ns = thread->finished});
}

static bool may_be_writable(void *data, uint64_t address)
{
    Tracee *tracee = data;
    return writable_memory_may_hold(&tracee->writable, tracee->replaced ? 0 : tracee->pid, address);
}

void tracee_add_context(Tracee *tracee, uint64_t coroutine, const uint64_t *addresses,
                        uint32_t count)
{
    trace_writer_add_context(
        tracee->recording->writer,
        &(RawContext){tracee->id, coroutine, addresses, count, may_be_writable, tracee});
}

void tracee_end_at(Tracee *tracee, uint64_t time_ns)
{
    if (tracee->ended)
        return;
    trace_writer_end_process(tracee->recording->writer, tracee->id, time_ns);
    recording_change_sockets(tracee->recording,
                             &(SocketChange){time_ns, .process = tracee->id, CHANGE_END_PROCESS});
    tracee->ended = true;
}

void tracee_end(Tracee *tracee)
{
    tracee_end_at(tracee, clock_now_ns(&tracee->recording->clock));
}

void tracee_reap_found_threads(Tracee *tracee)
{
    for (guint i = tracee->ringless->len; i-- > 0;)
        if (!traced_thread_is_alive(tracee->ringless->pdata[i]))
            traced_thread_free(g_ptr_array_steal_index_fast(tracee->ringless, i),
                               clock_now_ns(&tracee->recording->clock));
}

void tracee_free(Tracee *tracee)
{
    if (tracee->extra_holders-- > 0)
        return;
    object_namer_forget(tracee->tasks->objects, tracee);
    tracee_reap_found_threads(tracee);
    for (guint i = 0; i < tracee->ringless->len; i++)
        traced_thread_free(tracee->ringless->pdata[i], 0);
    g_ptr_array_unref(tracee->ringless);
    if (!tracee->replaced)
        g_hash_table_remove(tracee->tasks->by_pid, GINT_TO_POINTER(tracee->pid));
    address_space_free(tracee->space);
    writable_memory_clear(&tracee->writable);
    g_array_unref(tracee->ever_shared);
    g_hash_table_unref(tracee->threads);
    g_hash_table_unref(tracee->by_tid);
    g_free(tracee->program);
    g_free(tracee->executable);
    g_free(tracee);
}

static void update(TracedThread *thread, const char *name, uint64_t cpu_ns, uint64_t end_ns)
{
    TraceThreadState state = {.cpu_ns = cpu_ns > thread->cpu_ns ? cpu_ns : 0, .end_ns = end_ns};
    if (*name && strncmp(name, thread->name, sizeof thread->name - 1) != 0)
        state.name = strncpy(thread->name, name, sizeof thread->name - 1);
    thread->cpu_ns = MAX(thread->cpu_ns, cpu_ns);
    thread->finished |= end_ns != 0;
    if (state.name || state.cpu_ns || state.end_ns)
        trace_writer_update_thread(thread->tracee->recording->writer, thread->id, &state);
}

static TracedThread *add_thread(Tracee *tracee, pid_t tid, const ThreadNote *note, uint64_t time_ns)
{
    TracedThread *thread = g_new0(TracedThread, 1);
    thread->tracee = tracee;
    thread->handle = note->handle;
    thread->tid = tid;
    const TraceThread described = {tracee->id, (uint32_t)(tid ? tid : note->tid), note->handle,
                                   note->birth, time_ns};
    thread->id = trace_writer_add_thread(tracee->recording->writer, &described);
    thread->gone = tracee->recording->open_to_others && tgkill(tracee->pid, thread->tid, 0) != 0;
    if (thread->gone)
        thread->tid = 0;
    g_hash_table_replace(tracee->threads, &thread->handle, thread);
    g_hash_table_insert(tracee->by_tid, GINT_TO_POINTER(thread->tid), thread);
    g_hash_table_add(tracee->tasks->threads, thread);
    tracee->thread_count++;
    if (tid && tid == tracee->tasks->child.pid)
        tracee->tasks->child.thread = thread->id;
    return thread;
}

TracedThread *traced_thread_new(Tracee *tracee, const ThreadNote *note, uint64_t time_ns)
{
    const pid_t tid = !tracee->namespaced      ? note->tid
                      : note->tid == note->pid ? tracee->pid
                                               : procfs_find_thread(tracee->pid, note->tid);
    TracedThread *awaited = find_thread(tracee, tid);
    if (awaited && awaited->awaits_shim) {
        awaited->awaits_shim = false;
        awaited->extra_holders++;
        return awaited;
    }
    TracedThread *thread = g_hash_table_lookup(tracee->threads, &note->handle);
    if (!thread || thread->tid != tid || !g_ptr_array_remove_fast(tracee->ringless, thread))
        thread = add_thread(tracee, tid, note, time_ns);
    update(thread, note->name, 0, 0);
    return thread;
}

TracedThread *traced_thread_found(Tracee *tracee, pid_t tid, uint64_t handle)
{
    TracedThread *thread = g_hash_table_lookup(tracee->threads, &handle);
    if (thread && thread->tid == tid)
        return thread;
    thread = add_thread(tracee, tid, &(ThreadNote){.handle = handle},
                        clock_now_ns(&tracee->recording->clock));
    g_ptr_array_add(tracee->ringless, thread);
    traced_thread_sample(thread);
    return thread;
}

TracedThread *traced_thread_new_goroutine(Tracee *tracee, uint64_t address, uint64_t birth,
                                          uint64_t time_ns)
{
    TracedThread *thread = g_new(TracedThread, 1);
    const TraceThread described = {tracee->id, 0, address, birth, time_ns};
    *thread = (TracedThread){tracee, trace_writer_add_thread(tracee->recording->writer, &described),
                             .handle = address};
    g_hash_table_add(tracee->tasks->threads, thread);
    tracee->thread_count++;
    update(thread, GOROUTINE_NAME, 0, 0);
    return thread;
}

TracedThread *traced_thread_hold(Tracee *tracee, pid_t tid, uint64_t handle, uint64_t birth,
                                 uint64_t time_ns)
{
    TracedThread *thread = find_thread(tracee, tid);
    if (thread) {
        thread->extra_holders++;
        return thread;
    }
    thread = add_thread(tracee, tid, &(ThreadNote){.handle = handle, .birth = birth}, time_ns);
    thread->awaits_shim = true;
    return thread;
}

static void follow_births(TracedThread *thread, const TraceEvent *events, size_t count)
{
    for (const TraceEvent *event = events; event < events + count; event++) {
        if (event->boundary >= BOUNDARY_COUNT)
            continue;
        const Role role = boundaries_role(event->boundary);
        thread->has_start |= role == ROLE_THREAD_START;
        if (role == ROLE_THREAD_CREATE || role == ROLE_FORK)
            thread->creating = event->phase == PHASE_ENTER ? event->value : 0;
    }
}

bool traced_thread_repeats_start(const TracedThread *thread, const TraceEvent *event)
{
    return thread->has_start && event->boundary == ID_pthread_start_thread;
}

void traced_thread_follow_events(TracedThread *thread, CallId next_call, const TraceEvent *events,
                                 size_t count)
{
    TaskTable *tasks = thread->tracee->tasks;
    if (tasks->has_breakpoints)
        follow_births(thread, events, count);
    if (tasks->recording->groups & GROUP_SOCKET)
        socket_calls_follow(&thread->socket_calls, tasks->recording->sockets, thread->tracee->id,
                            next_call, events, count);
}

void traced_thread_write_events(TracedThread *thread, const TraceEvent *events, size_t count)
{
    TaskTable *tasks = thread->tracee->tasks;
    trace_writer_add_events(tasks->recording->writer, thread->id, events, count);
    object_namer_notice(tasks->objects, thread->tracee, code_probes(tasks->code));
}

void traced_thread_add_events(TracedThread *thread, const TraceEvent *events, size_t count)
{
    if (traced_thread_repeats_start(thread, events))
        events++, count--;
    traced_thread_follow_events(thread, trace_writer_next_call(thread->tracee->recording->writer),
                                events, count);
    traced_thread_write_events(thread, events, count);
}

void traced_thread_add_gap(TracedThread *thread, uint64_t start_ns, uint64_t end_ns, uint64_t lost)
{
    Recording *recording = thread->tracee->recording;
    socket_calls_abandon(&thread->socket_calls, recording->sockets);
    recording_add_gap(recording, thread->tracee->id,
                      &(TraceGap){thread->id, start_ns, end_ns, lost});
}

bool traced_thread_is_alive(const TracedThread *thread)
{
    const Tracee *tracee = thread->tracee;
    if (thread->gone)
        return false;
    /* One that could not be found may still be writing, so it keeps its ring to the end. */
    if (!tracee->pid)
        return true;
    if (!thread->tid)
        return tracee_is_alive(tracee);
    return !tracee->replaced && (tgkill(tracee->pid, thread->tid, 0) == 0 || errno != ESRCH);
}

void traced_thread_finish(TracedThread *thread, const char *name, uint64_t cpu_ns, bool has_exited,
                          uint64_t time_ns)
{
    update(thread, name, cpu_ns, time_ns);
    trace_writer_update_thread(thread->tracee->recording->writer, thread->id,
                               &(TraceThreadState){.exited = has_exited, .has_all_cpu = true});
}

void traced_thread_update(Tracee *tracee, const ThreadStateNote *note, uint64_t time_ns)
{
    TracedThread *thread = g_hash_table_lookup(tracee->threads, &note->handle);
    if (!thread)
        return;
    if (note->finished)
        traced_thread_finish(thread, note->name, note->cpu_ns, true, time_ns);
    else
        update(thread, note->name, note->cpu_ns, 0);
}

static uint64_t read_cpu_ns(pid_t pid, pid_t tid)
{
    g_autofree char *times = procfs_read("%d/task/%d/schedstat", pid, tid);
    return times ? g_ascii_strtoull(times, NULL, 10) : 0;
}

void task_table_read_dead_child(TaskTable *tasks)
{
    const uint64_t cpu_ns = read_cpu_ns(tasks->child.pid, tasks->child.pid);
    if (cpu_ns && tasks->child.thread != NO_ID)
        trace_writer_update_thread(tasks->recording->writer, tasks->child.thread,
                                   &(TraceThreadState){.cpu_ns = cpu_ns, .has_all_cpu = true});
    tasks->child.pid = 0;
}

void traced_thread_sample(TracedThread *thread)
{
    const Tracee *tracee = thread->tracee;
    if (tracee->replaced || thread->finished)
        return;
    const uint64_t cpu_ns = read_cpu_ns(tracee->pid, thread->tid);
    g_autofree char *name = procfs_read("%d/task/%d/comm", tracee->pid, thread->tid);
    update(thread, name ? g_strchomp(name) : "", cpu_ns, 0);
}

void traced_thread_free(TracedThread *thread, uint64_t end_ns)
{
    if (!thread->finished)
        update(thread, "", 0, end_ns);
    if (thread->extra_holders-- > 0)
        return;
    if (find_thread(thread->tracee, thread->tid) == thread)
        g_hash_table_remove(thread->tracee->by_tid, GINT_TO_POINTER(thread->tid));
    if (g_hash_table_lookup(thread->tracee->threads, &thread->handle) == thread)
        g_hash_table_remove(thread->tracee->threads, &thread->handle);
    socket_calls_abandon(&thread->socket_calls, thread->tracee->recording->sockets);
    g_hash_table_remove(thread->tracee->tasks->threads, thread);
    thread->tracee->thread_count--;
    g_free(thread);
}
