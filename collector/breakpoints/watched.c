#include "collector/breakpoints/watched.h"

#include "collector/os/procfs.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

enum { EVENTS_PER_SAMPLE = 1024 };

static uint64_t now_ns(const WatchedProcess *process)
{
    return clock_now_ns(&process->recording->clock);
}

bool watched_read(const WatchedProcess *process, uint64_t address, void *bytes, size_t size)
{
    return pread(process->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

static WatchedProcess *new_process(TaskTable *tasks, const Report *report, int memory,
                                   const WatchedProcess *parent)
{
    if (memory < 0)
        memory = procfs_open_memory(report->tid, O_RDONLY);
    WatchedProcess *process = g_new(WatchedProcess, 1);
    *process = (WatchedProcess){.recording = tasks->recording,
                                .tasks = tasks,
                                .pid = report->pid,
                                .memory = memory,
                                .places = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                .descriptors = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                .covered = covered_bytes_new(parent ? parent->covered : NULL)};
    return process;
}

static WatchedThread *new_thread(WatchedProcess *process, pid_t tid, uint64_t birth)
{
    WatchedThread *thread = g_new(WatchedThread, 1);
    *thread = (WatchedThread){process, tid, birth, .open = g_array_new(0, 0, sizeof(OpenCall))};
    process->thread_count++;
    return thread;
}

/* The token of the call that is making a thread, a process or an image, or 0. */
static uint64_t birth_by(const WatchedThread *maker)
{
    for (guint i = maker ? maker->open->len : 0; i-- > 0;) {
        const OpenCall *call = &g_array_index(maker->open, OpenCall, i);
        if (row_starts_task(call->row))
            return call->entry.value;
    }
    return 0;
}

static Tracee *nearest_tracee(const WatchedProcess *process)
{
    return process->tracee ?: task_table_find(process->tasks, process->pid) ?: process->ancestor;
}

/* The token of the create or fork that the shim has seen a thread enter, or 0. */
static uint64_t birth_by_shim(const WatchedThread *maker)
{
    const TracedThread *traced =
        maker ? task_table_find_thread(maker->process->tasks, maker->process->pid, maker->tid)
              : NULL;
    return traced ? traced->creating : 0;
}

static bool is_created(const WatchedThread *thread)
{
    return thread->birth && thread->tid != thread->process->pid;
}

WatchedThread *watched_born(TaskTable *tasks, const Report *report, const WatchedThread *parent,
                            bool parent_is_held, int memory)
{
    WatchedProcess *process = parent ? parent->process : NULL;
    if (!parent || process->pid != report->pid) {
        const WatchedProcess *from = process;
        process = new_process(tasks, report, memory, from);
        if (from) {
            process->shimless = from->shimless;
            process->on_musl = from->on_musl;
            process->loader_list = from->loader_list;
            process->errno_location = from->errno_location;
            process->private_locks = from->private_locks ? g_array_ref(from->private_locks) : NULL;
            process->ancestor = nearest_tracee(from) ? tracee_hold(nearest_tracee(from)) : NULL;
        }
    } else if (memory >= 0) {
        close(memory);
    }
    WatchedThread *thread = new_thread(
        process, report->tid, birth_by(parent) ?: birth_by_shim(parent_is_held ? parent : NULL));
    thread->handle = machine_thread_pointer(&report->registers);
    if (process->shimless && is_created(thread))
        watched_thread_id(thread, 0);
    return thread;
}

/* Whether a new image has been told where the collector is. */
static bool has_socket_variable(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/environ", pid), *text = NULL;
    size_t size = 0;
    g_file_get_contents(path, &text, &size, NULL);
    for (const char *entry = text; entry && entry < text + size; entry += strlen(entry) + 1)
        if (g_str_has_prefix(entry, SOCKET_VARIABLE "="))
            return true;
    return false;
}

/* The shim has said that it launches a program which it cannot enter. That one is traced after all.
 */
static uint64_t claim_launch(const WatchedProcess *process)
{
    char name[PATH_MAX] = "";
    const uint64_t address = procfs_auxiliary_value(process->pid, AT_EXECFN);
    if (pread(process->memory, name, sizeof name - 1, (off_t)address) <= 0)
        return 0;
    return launches_find_refused(process->tasks->launches, name);
}

WatchedThread *watched_image(WatchedThread *former, const Report *report, int memory)
{
    WatchedProcess *before = former->process;
    TaskTable *tasks = before->tasks;
    if (!report->other) {
        if (before->memory >= 0 && memory >= 0)
            close(before->memory);
        before->memory = memory >= 0 ? memory : before->memory;
        before->shimless = !task_table_find(tasks, before->pid);
        return former;
    }
    before->replaced = true;
    if (has_socket_variable(report->pid)) {
        if (memory >= 0)
            close(memory);
        return NULL;
    }
    WatchedProcess *process = new_process(tasks, report, memory, NULL);
    const uint64_t birth = before->shimless ? birth_by(former) : claim_launch(process);
    process->shimless = before->shimless || birth;
    process->tracee = tracee_meet_exec(tasks, process->pid, nearest_tracee(before), birth);
    return new_thread(process, report->tid, birth);
}

Tracee *watched_tracee(WatchedProcess *process)
{
    if (process->tracee)
        return process->tracee;
    process->tracee = tracee_meet(process->tasks, process->pid, process->ancestor);
    /* Its ancestor may have loaded other modules since the fork. */
    g_array_unref(address_space_modules(process->tracee->space, process->pid));
    return process->tracee;
}

/* libc runs in a new thread before the shim does. The start must be the thread's first event, so
 * whichever side meets the thread first records it. */
ThreadId watched_thread_id(WatchedThread *thread, uint64_t handle)
{
    if (thread->traced)
        return thread->traced->id;
    handle = handle ?: thread->handle;
    const TraceEvent start = {.time_ns = now_ns(thread->process),
                              .boundary = ID_pthread_start_thread,
                              .phase = PHASE_ENTER,
                              .object = handle};
    thread->traced = traced_thread_hold(watched_tracee(thread->process), thread->tid, handle,
                                        thread->birth, start.time_ns);
    if (is_created(thread) && !thread->traced->has_start)
        traced_thread_add_events(thread->traced, &start, 1);
    return thread->traced->id;
}

void watched_add_event(WatchedThread *thread, uint64_t handle, TraceEvent event)
{
    watched_thread_id(thread, handle);
    event.time_ns = event.time_ns ?: now_ns(thread->process);
    traced_thread_add_events(thread->traced, &event, 1);
    if (thread->event_count++ % EVENTS_PER_SAMPLE == 0)
        traced_thread_sample(thread->traced);
}

static void write_stalls(WatchedThread *thread)
{
    if (thread->stall_count)
        trace_writer_add_stalls(thread->process->recording->writer, thread->stalls,
                                thread->stall_count);
    thread->stall_count = 0;
}

void watched_add_stall(WatchedThread *thread, uint64_t start_ns, uint64_t end_ns)
{
    const Recording *recording = thread->process->recording;
    const uint64_t origin_ns = recording->clock.origin_ns;
    if (!thread->traced || recording->start.awaited || start_ns < origin_ns || start_ns >= end_ns)
        return;
    const TraceStall stall = {thread->traced->id, start_ns - origin_ns, end_ns - origin_ns};
    /* Stalls are written in short batches, so that few are lost if heddle is killed. */
    if (thread->stall_count == STALLS_PER_RECORD ||
        stall.end_ns - thread->stalls[0].start_ns > NS_PER_S / 2)
        write_stalls(thread);
    thread->stalls[thread->stall_count++] = stall;
}

static void end_process(WatchedProcess *process, bool died)
{
    if (died && process->tracee)
        tracee_end(process->tracee);
    /* Its pid may be reused before collector/shim notices the exit. */
    if (died && !process->replaced)
        task_table_retire(process->tasks, process->pid);
    g_clear_pointer(&process->tracee, tracee_free);
    g_clear_pointer(&process->ancestor, tracee_free);
    if (process->memory >= 0)
        close(process->memory);
    g_clear_pointer(&process->private_locks, g_array_unref);
    g_hash_table_unref(process->places);
    g_hash_table_unref(process->descriptors);
    covered_bytes_free(process->covered);
    g_free(process);
}

void watched_end(WatchedThread *thread, bool died)
{
    write_stalls(thread);
    WatchedProcess *process = thread->process;
    if (thread->traced && !died)
        traced_thread_sample(thread->traced);
    if (thread->traced)
        traced_thread_free(thread->traced, died ? now_ns(process) : 0);
    g_array_unref(thread->open);
    g_free(thread);
    if (--process->thread_count == 0)
        end_process(process, died);
}
