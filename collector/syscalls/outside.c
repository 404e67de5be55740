#include "collector/syscalls/outside.h"

#include "collector/os/procfs.h"
#include "collector/syscalls/call_table.h"
#include "collector/syscalls/go_hits.h"
#include "collector/syscalls/known_descriptors.h"
#include "collector/syscalls/sleepers.h"
#include "collector/syscalls/system_calls.h"
#include "common/arrays.h"
#include "common/fail.h"

enum { ROUND_MS = 10, RECORDS_AT_ONCE = 2048 };

struct Outside {
    Recording *recording;
    KernelWatch *watch;
    Observed *observed;
    GArray *taken; /* pid_t: running processes that are not watched yet */
    GThread *reader;
    _Atomic bool is_stopping;
    uint64_t origin_ns; /* the trace's origin by CLOCK_MONOTONIC, as its clock now stands */
    uint64_t all_lost;
};

/* The trace's clock is steered towards CLOCK_MONOTONIC, and may be microseconds off. */
static void read_clock(Outside *outside)
{
    const Clock *clock = &outside->recording->clock;
    const ClockReading now = clock_read(clock);
    outside->origin_ns = now.ns - clock_to_ns(clock, now.ticks);
}

static uint64_t trace_time(const Outside *outside, uint64_t monotonic_ns)
{
    return MAX(monotonic_ns, outside->origin_ns + 1) - outside->origin_ns;
}

static void apply_to_thread(ObservedThread *thread, const RecordHeader *record, uint64_t time_ns)
{
    const EntryRecord *entry = (const void *)record;
    switch ((RecordKind)record->kind) {
    case RECORD_ENTRY:
        system_call_enter(thread, entry, (StackMemory){-1, entry->stack, entry->stack_bytes},
                          time_ns);
        break;
    case RECORD_EXIT:
        system_call_exit(thread, (const void *)record, time_ns);
        break;
    case RECORD_DESCRIPTOR:
        known_descriptors_describe(thread, (const void *)record, time_ns);
        break;
    case RECORD_BIRTH:
        observed_birth(thread, (const void *)record, time_ns);
        break;
    case RECORD_EXEC:
        observed_exec(thread, (const void *)record, time_ns);
        break;
    case RECORD_END:
        observed_end(thread, (const void *)record, time_ns);
        break;
    case RECORD_HOOK:
        go_hit_apply(thread, (const void *)record, time_ns);
        break;
    case RECORD_MAPPING:
        observed_mapping(thread, (const void *)record, time_ns);
        break;
    }
}

/* NULL if it is not known. */
static ObservedThread *hear_news(Outside *outside, const ThreadNews *news, uint64_t time_ns)
{
    ObservedThread *thread = observed_thread(outside->observed, (pid_t)news->pid, (pid_t)news->tid);
    if (thread && thread->process->tracee)
        system_call_hear(thread, news, trace_time(outside, news->lost_since_ns), time_ns);
    return thread;
}

static void apply(Outside *outside, const RecordHeader *record)
{
    const uint64_t time_ns = trace_time(outside, record->time_ns);
    /* The thread that lost a call may not say so before another uses its socket. */
    if (record->all_lost > outside->all_lost) {
        recording_change_sockets(outside->recording,
                                 &(SocketChange){time_ns, .process = NO_ID, CHANGE_LOSS});
        observed_lose_track(outside->observed, time_ns);
    }
    outside->all_lost = MAX(outside->all_lost, record->all_lost);
    ObservedThread *thread = hear_news(outside, &record->news, time_ns);
    if (!thread && record->kind != RECORD_END)
        recording_note(outside->recording, NOTE_UNTRACED,
                       "pid %u was not traced, because its start was lost", record->news.pid);
    else if (thread)
        apply_to_thread(thread, record, time_ns);
}

/* Needs the lock. Returns whether there may be more. */
static bool apply_some(Outside *outside)
{
    read_clock(outside);
    for (int count = 0; count < RECORDS_AT_ONCE; count++) {
        const RecordHeader *record = kernel_watch_peek(outside->watch);
        if (!record)
            return false;
        apply(outside, record);
        kernel_watch_drop(outside->watch);
    }
    return true;
}

static void *read_records(void *data)
{
    Outside *outside = data;
    while (!outside->is_stopping) {
        kernel_watch_wait(outside->watch, ROUND_MS);
        RECORDING_LOCKED(outside->recording);
        while (apply_some(outside) && !outside->is_stopping)
            yielding_lock_yield(&outside->recording->lock);
    }
    return NULL;
}

Outside *outside_new(Capture *capture, char *const *patterns, GError **error)
{
    WatchSettings settings = {.copies_bytes = capture->recording->frames_protocols};
    call_table_plan(&settings, capture->recording->groups);
    KernelWatch *watch = kernel_watch_new(&settings, error);
    if (!watch)
        return NULL;
    g_autoptr(Outside) outside = g_new(Outside, 1);
    *outside = (Outside){capture->recording, watch, observed_new(capture->tasks, watch, patterns),
                         .taken = ARRAY_OF(pid_t)};
    outside->reader = g_thread_try_new("heddle-syscalls", read_records, outside, error);
    return outside->reader ? g_steal_pointer(&outside) : NULL;
}

bool outside_take_child(Outside *outside, pid_t pid, GError **error)
{
    RECORDING_LOCKED(outside->recording);
    const ObservedProcess *process = observed_add_process(outside->observed, pid, false);
    return kernel_watch_add(outside->watch, pid, process->flags) ||
           fail(error, "cannot watch the program's system calls: %s", g_strerror(errno));
}

void outside_take_running(Outside *outside, pid_t pid)
{
    g_array_append_val(outside->taken, pid);
}

void outside_begin(Outside *outside)
{
    RECORDING_LOCKED(outside->recording);
    g_autoptr(GPtrArray) processes = g_ptr_array_new();
    FOR_EACH(pid_t, pid, outside->taken)
        g_ptr_array_add(processes, observed_add_process(outside->observed, *pid, true));
    g_array_set_size(outside->taken, 0);
    for (guint i = 0; i < processes->len; i++)
        observed_watch(processes->pdata[i]);
}

bool outside_follows(Outside *outside, pid_t pid)
{
    FOR_EACH(pid_t, taken, outside->taken)
        if (*taken == pid)
            return true;
    return kernel_watch_has(outside->watch, pid);
}

void outside_add_topmost_processes(Outside *outside, GArray *pids)
{
    RECORDING_LOCKED(outside->recording);
    HASH_TABLE_FOR_EACH(outside->observed->processes, key, process) {
        const pid_t pid = GPOINTER_TO_INT(key);
        const pid_t parent = procfs_parent(pid);
        if (parent >= 0 && !kernel_watch_has(outside->watch, parent))
            g_array_append_val(pids, pid);
    }
}

bool outside_is_idle(Outside *outside)
{
    RECORDING_LOCKED(outside->recording);
    apply_some(outside);
    return outside->taken->len == 0 && g_hash_table_size(outside->observed->processes) == 0;
}

static GArray *find_sleepers(Outside *outside)
{
    RECORDING_LOCKED(outside->recording);
    return sleepers_find(outside->observed);
}

static void finish(Outside *outside, const GArray *sleepers)
{
    RECORDING_LOCKED(outside->recording);
    while (apply_some(outside))
        continue;
    g_autoptr(GArray) losses = kernel_watch_unreported_losses(outside->watch);
    FOR_EACH(ThreadNews, news, losses)
        hear_news(outside, news, clock_now_ns(&outside->recording->clock));
    sleepers_record(outside->observed, sleepers);
    if (outside->observed->stackless)
        recording_note(outside->recording, NOTE_WARNING,
                       "%lu system calls have no stacks, because Heddle could not keep up",
                       outside->observed->stackless);
    observed_free(outside->observed);
}

static void silence_hooks(Outside *outside)
{
    RECORDING_LOCKED(outside->recording);
    observed_silence_hooks(outside->observed);
}

void outside_free(Outside *outside)
{
    g_autoptr(GArray) sleepers = find_sleepers(outside);
    silence_hooks(outside);
    kernel_watch_stop(outside->watch);
    outside->is_stopping = true;
    if (outside->reader)
        g_thread_join(outside->reader);
    finish(outside, sleepers);
    kernel_watch_free(outside->watch);
    g_array_unref(outside->taken);
    g_free(outside);
}
