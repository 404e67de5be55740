#include "collector/syscalls/observed.h"

#include "collector/capture/libc_symbols.h"
#include "collector/capture/shared_mappings.h"
#include "collector/os/procfs.h"
#include "common/arrays.h"

static uint64_t now_ns(const Observed *all)
{
    return clock_now_ns(&all->tasks->recording->clock);
}

static void free_thread(ObservedThread *thread, uint64_t end_ns)
{
    if (thread->own.traced)
        traced_thread_free(thread->own.traced, end_ns);
    g_hash_table_remove(thread->process->all->threads, GINT_TO_POINTER(thread->tid));
    g_hash_table_remove(thread->process->threads, thread);
    g_free(thread);
}

/* `end_ns` is 0 if it outlives the recording. */
static void free_process(ObservedProcess *process, uint64_t end_ns)
{
    if (process->go)
        go_watch_free(process->go, end_ns);
    g_autoptr(GList) threads = g_hash_table_get_keys(process->threads);
    for (const GList *item = threads; item; item = item->next)
        free_thread(item->data, end_ns);
    if (process->tracee && end_ns)
        tracee_end_at(process->tracee, end_ns);
    g_clear_pointer(&process->tracee, tracee_free);
    g_hash_table_remove(process->all->processes, GINT_TO_POINTER(process->pid));
    g_hash_table_unref(process->sites);
    g_hash_table_unref(process->descriptors);
    g_hash_table_unref(process->wrappers);
    g_hash_table_unref(process->threads);
    g_free(process);
}

Observed *observed_new(TaskTable *tasks, KernelWatch *watch, char *const *patterns)
{
    /* Birth tokens begin above those of breakpoints. The shim's are random. */
    const Observed all = {tasks,
                          watch,
                          patterns,
                          g_hash_table_new(NULL, NULL),
                          g_hash_table_new(NULL, NULL),
                          .last_birth = UINT32_MAX};
    return g_memdup2(&all, sizeof all);
}

void observed_free(Observed *all)
{
    HASH_TABLE_FOR_EACH(all->threads, tid, thread)
        if (((ObservedThread *)thread)->own.traced)
            traced_thread_sample(((ObservedThread *)thread)->own.traced);
    g_autoptr(GList) processes = g_hash_table_get_values(all->processes);
    for (const GList *item = processes; item; item = item->next)
        free_process(item->data, 0);
    g_hash_table_unref(all->processes);
    g_hash_table_unref(all->threads);
    g_free(all);
}

/* Ends any earlier image with this pid. */
static ObservedProcess *new_process(Observed *all, pid_t pid, Tracee *tracee, uint64_t time_ns)
{
    ObservedProcess *former = g_hash_table_lookup(all->processes, GINT_TO_POINTER(pid));
    if (former)
        free_process(former, time_ns);
    ObservedProcess *process = g_new(ObservedProcess, 1);
    *process = (ObservedProcess){
        all,
        pid,
        tracee,
        .since_ns = time_ns,
        .sites = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .descriptors = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .wrappers = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)libc_symbols_free),
        .threads = g_hash_table_new(NULL, NULL)};
    g_hash_table_insert(all->processes, GINT_TO_POINTER(pid), process);
    return process;
}

/* Its inode is 0 if the process has gone. */
static ImageIdentity present_image(pid_t pid)
{
    const pid_t tid = procfs_living_thread(pid);
    g_autofree char *path = g_strdup_printf("/proc/%d/exe", tid);
    struct stat status = {0};
    stat(path, &status);
    return (ImageIdentity){status.st_ino, (uint64_t)procfs_stat_field(tid, STAT_START_STACK)};
}

static bool is_present(pid_t pid, ImageIdentity image)
{
    const ImageIdentity present = present_image(pid);
    return present.inode == image.inode && present.start_stack == image.start_stack;
}

ObservedProcess *observed_add_process(Observed *all, pid_t pid, bool is_running)
{
    const TraceProcess image = {(uint32_t)pid, ORIGIN_ATTACH, NO_ID, .start_ns = now_ns(all)};
    Tracee *tracee = is_running ? tracee_new_as(all->tasks, image) : NULL;
    ObservedProcess *process = new_process(all, pid, tracee, now_ns(all));
    process->identity = present_image(pid);
    process->flags = is_running ? 0 : PROCESS_AWAITS_EXEC;
    return process;
}

/* It does nothing if the process has become another program, or has gone. */
static void read_mappings(ObservedProcess *process)
{
    process->mapped_ns = now_ns(process->all);
    process->knows_mappings = process->tracee && is_present(process->pid, process->identity);
    if (!process->knows_mappings)
        return;
    g_autoptr(GArray) modules =
        address_space_modules(process->tracee->space, procfs_living_thread(process->pid));
    process->knows_mappings = is_present(process->pid, process->identity);
    memset(process->recent_sites, 0, sizeof process->recent_sites);
    g_hash_table_remove_all(process->sites);
    FOR_EACH(Location, at, modules)
        if (module_go_table(at->module->module) && !process->go)
            process->go = go_watch_new(process->all->watch, process->tracee, *at,
                                       process->all->patterns, process->since_ns);
    if (process->go)
        process->flags |= PROCESS_HAS_GOROUTINES;
    if (process->flags)
        kernel_watch_set_flags(process->all->watch, process->pid, process->flags);
}

void observed_watch(ObservedProcess *process)
{
    Observed *all = process->all;
    read_mappings(process);
    process->since_ns = now_ns(all);
    if (!kernel_watch_add(all->watch, process->pid, process->flags))
        recording_note(all->tasks->recording, NOTE_UNTRACED, "pid %d was not traced: %s",
                       process->pid, g_strerror(errno));
    /* The kernel will not report an end that has come already. */
    if (!kernel_watch_has(all->watch, process->pid) ||
        !procfs_thread_lives(procfs_living_thread(process->pid))) {
        kernel_watch_remove(all->watch, process->pid);
        free_process(process, now_ns(all));
    }
}

ObservedThread *observed_thread(Observed *all, pid_t pid, pid_t tid)
{
    ObservedThread *thread = g_hash_table_lookup(all->threads, GINT_TO_POINTER(tid));
    if (thread && thread->process->pid == pid)
        return thread;
    if (thread)
        free_thread(thread, now_ns(all));
    ObservedProcess *process = g_hash_table_lookup(all->processes, GINT_TO_POINTER(pid));
    if (!process)
        return NULL;
    thread = g_new(ObservedThread, 1);
    *thread = (ObservedThread){process, tid, .go_callers = STACK_CUT};
    g_hash_table_insert(all->threads, GINT_TO_POINTER(tid), thread);
    g_hash_table_add(process->threads, thread);
    return thread;
}

static void start_task(ObservedThread *thread, uint64_t handle, uint64_t birth, uint64_t time_ns)
{
    thread->own.traced =
        traced_thread_hold(thread->process->tracee, thread->tid, handle, birth, time_ns);
    traced_thread_sample(thread->own.traced);
}

ObservedTask *observed_own_task(ObservedThread *thread, uint64_t thread_pointer)
{
    if (!thread->own.traced)
        start_task(thread, thread_pointer, 0, thread->process->since_ns);
    return &thread->own;
}

Goroutine *observed_goroutine(const ObservedThread *thread)
{
    const GoWatch *go = thread->process->go;
    return go ? goroutines_on_thread(go->goroutines, thread->tid) : NULL;
}

ObservedTask *observed_task(ObservedThread *thread, const EntryRecord *entry, bool may_be_goroutine,
                            uint64_t time_ns)
{
    const GoWatch *go = thread->process->go;
    ObservedTask *own = observed_own_task(thread, entry->thread_pointer);
    Goroutine *goroutine =
        go ? goroutines_run(go->goroutines, thread->tid, entry->goroutine, time_ns) : NULL;
    thread->is_for_goroutine = goroutine && may_be_goroutine;
    if (!thread->is_for_goroutine)
        return own;
    goroutine_note_depth(goroutine, entry->goroutine_depth, time_ns);
    return goroutine_task(goroutine);
}

ObservedTask *observed_calling(ObservedThread *thread)
{
    Goroutine *goroutine = thread->is_for_goroutine ? observed_goroutine(thread) : NULL;
    return goroutine ? goroutine_task(goroutine) : &thread->own;
}

void observed_lose_track(Observed *all, uint64_t time_ns)
{
    HASH_TABLE_FOR_EACH(all->processes, pid, process)
        if (((ObservedProcess *)process)->go)
            goroutines_lose_track(((ObservedProcess *)process)->go->goroutines, time_ns);
}

void observed_silence_hooks(Observed *all)
{
    HASH_TABLE_FOR_EACH(all->processes, pid, value) {
        const ObservedProcess *process = value;
        if (process->go)
            kernel_watch_set_flags(all->watch, process->pid,
                                   process->flags | PROCESS_IGNORES_HOOKS);
    }
}

/* The token of the call that is making a thread, a process or an image, or 0. */
static uint64_t birth_by(ObservedThread *maker)
{
    const ObservedCall *call = maker ? &observed_calling(maker)->call : NULL;
    return call && call->count && row_starts_task(call->rows[0]) ? call->entry.value : 0;
}

static void fork_process(const ObservedProcess *parent, pid_t pid, uint64_t token, uint64_t time_ns)
{
    const ThreadNote first = {.pid = pid, .birth = token};
    ObservedProcess *child = new_process(
        parent->all, pid, tracee_fork(parent->tracee, true, pid, &first, time_ns), time_ns);
    child->identity = parent->identity;
    child->knows_mappings = parent->knows_mappings;
    child->flags = parent->flags;
}

void observed_birth(ObservedThread *parent, const BirthRecord *birth, uint64_t time_ns)
{
    const uint64_t token = birth_by(parent);
    const bool is_thread = (pid_t)birth->pid == parent->process->pid;
    if (!parent->process->tracee)
        return;
    if (!is_thread)
        fork_process(parent->process, (pid_t)birth->pid, token, time_ns);
    ObservedThread *child =
        observed_thread(parent->process->all, (pid_t)birth->pid, (pid_t)birth->tid);
    if (child->own.traced)
        return;
    start_task(child, birth->thread_pointer, token, time_ns);
    child->own.last_ns = time_ns;
    const TraceEvent start = {.time_ns = time_ns,
                              .boundary = ID_pthread_start_thread,
                              .phase = PHASE_ENTER,
                              .object = birth->thread_pointer};
    if (is_thread && token)
        traced_thread_add_events(child->own.traced, &start, 1);
}

void observed_exec(ObservedThread *thread, const ExecRecord *exec, uint64_t time_ns)
{
    Observed *all = thread->process->all;
    const pid_t pid = thread->process->pid;
    const Tracee *former = thread->process->tracee;
    const uint64_t token =
        birth_by(g_hash_table_lookup(all->threads, GUINT_TO_POINTER(exec->former_tid)));
    const bool is_there = is_present(pid, exec->identity);
    const TraceProcess image = {(uint32_t)pid, former ? ORIGIN_EXEC : ORIGIN_START,
                                former ? former->id : NO_ID, is_there ? NULL : exec->path, time_ns};
    ObservedProcess *process = new_process(all, pid, tracee_new_as(all->tasks, image), time_ns);
    process->identity = exec->identity;
    read_mappings(process);
    start_task(observed_thread(all, pid, pid), 0, token, time_ns);
}

void observed_end(ObservedThread *thread, const EndRecord *end, uint64_t time_ns)
{
    ObservedProcess *process = thread->process;
    if (thread->own.traced)
        traced_thread_finish(thread->own.traced, end->name, end->cpu_ns, end->has_exited, time_ns);
    free_thread(thread, time_ns);
    if (end->ends_process)
        free_process(process, time_ns);
}

void observed_mapping(ObservedThread *thread, const MappingRecord *mapping, uint64_t time_ns)
{
    ObservedProcess *process = thread->process;
    if (mapping->is_code && time_ns >= process->mapped_ns)
        read_mappings(process);
    if (mapping->is_shared)
        shared_mappings_change(process->tracee, thread->tid,
                               &(MappingChange){mapping->start, mapping->end, MAPPING_SHARED, -1},
                               time_ns);
}
