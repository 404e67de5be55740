#include "collector/cli/launched.h"

#include "collector/capture/program_name.h"
#include "collector/cli/way.h"
#include "collector/os/procfs.h"
#include "common/arrays.h"

/* A program that has not appeared by then has ended already. */
#define LOOK_FOR_NS (2 * NS_PER_S)
#define LOOK_EVERY_NS (90 * NS_PER_MS)

static pid_t parent_of(pid_t pid)
{
    g_autofree char *status = procfs_read("%d/status", pid);
    return (pid_t)procfs_field(status, "PPid");
}

static bool descends_from_recorded(const Run *run, pid_t pid)
{
    while (pid > 1 && pid != run->child && !task_table_find(run->capture->tasks, pid))
        pid = parent_of(pid);
    return pid > 1;
}

static bool is_time_to_look(Run *run)
{
    RECORDING_LOCKED(run->recording);
    const uint64_t now_ns = clock_now_ns(&run->recording->clock);
    if (now_ns < run->next_launch_look_ns ||
        !launches_have_shimless(run->capture->tasks->launches, now_ns - MIN(now_ns, LOOK_FOR_NS)))
        return false;
    run->next_launch_look_ns = now_ns + LOOK_EVERY_NS;
    return true;
}

/* The birth of the launch that made this process, or 0. */
static uint64_t find_launch(Run *run, pid_t pid, const char *program, Verdict *verdict)
{
    RECORDING_LOCKED(run->recording);
    const Launches *launches = run->capture->tasks->launches;
    const uint64_t birth = launches_find_refused(launches, program);
    if (!birth || !descends_from_recorded(run, pid))
        return 0;
    *verdict = launches_verdict(launches, birth);
    return birth;
}

/* Appends the birth of its launch, if it is taken. */
static void take_process(Run *run, pid_t pid, GArray *births)
{
    g_autofree char *file = g_strdup_printf("/proc/%d/exe", pid);
    g_autofree char *executable = g_file_read_link(file, NULL);
    g_autofree char *program = executable ? program_name_find(pid, executable) : NULL;
    Verdict verdict = VERDICT_ENTERS;
    const uint64_t birth = program ? find_launch(run, pid, program, &verdict) : 0;
    const char *reason = birth ? way_outside_because(file, verdict, run->options) : NULL;
    if (!reason || (run->outside && outside_follows(run->outside, pid)) ||
        !run_watch_from_outside(run, program, reason, NULL))
        return;
    outside_take_running(run->outside, pid);
    outside_begin(run->outside);
    RECORDING_LOCKED(run->recording);
    recording_note(run->recording, NOTE_WARNING,
                   "the first moments of %s are missing; to have them, give --syscalls", program);
    g_array_append_val(births, birth);
}

void launched_take_shimless(Run *run)
{
    if (run->outside_refusal || watcher_breakpoints(run->watcher) || !is_time_to_look(run))
        return;
    g_autoptr(GArray) pids = procfs_processes();
    g_autoptr(GArray) births = ARRAY_OF(uint64_t);
    FOR_EACH(pid_t, pid, pids)
        take_process(run, *pid, births);
    RECORDING_LOCKED(run->recording);
    FOR_EACH(uint64_t, birth, births)
        launches_remove(run->capture->tasks->launches, *birth);
}
