#include "collector/cli/launched.h"

#include "collector/attach/remote.h"
#include "collector/capture/program_name.h"
#include "collector/cli/way.h"
#include "collector/os/procfs.h"
#include "common/arrays.h"
#include "preload/executable.h"

#include <fcntl.h>
#include <unistd.h>

/* A program that has not appeared by then has ended already. */
#define LOOK_FOR_NS (2 * NS_PER_S)
#define LOOK_EVERY_NS (90 * NS_PER_MS)

static bool descends_from_recorded(const Run *run, pid_t pid)
{
    while (pid > 1 && pid != run->child && !task_table_find(run->capture->tasks, pid))
        pid = procfs_parent(pid);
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

/* A name does not prove that a process runs what was launched. It may be a namesake, such as the
 * launcher, or a loader that has yet to execute the program. */
static bool is_as_launched(pid_t pid, const char *file, Verdict launched)
{
    const Verdict verdict =
        executable_verdict(AT_FDCWD, AT_FDCWD, file, (char *[]){"", NULL}, executable_loader());
    if (launched != VERDICT_FOREIGN || verdict != VERDICT_ENTERS)
        return verdict == launched;
    /* Under another root, the path of this system's loader leads to another. */
    g_autofree char *maps = procfs_read("%d/maps", pid);
    return maps && *maps && !strstr(maps, SHIM_SONAME);
}

/* NULL if it is to be left alone. Its file is held open, since it may exec or end at any time. */
static const char *judge_process(const Run *run, pid_t pid, const char *executable, Verdict verdict)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
    const int fd = open(link, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    g_autofree char *file = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *opened = g_file_read_link(file, NULL);
    const bool is_it = g_strcmp0(opened, executable) == 0 && is_as_launched(pid, file, verdict);
    const char *reason = is_it ? way_outside_because(file, verdict, run->options) : NULL;
    close(fd);
    return reason;
}

/* Appends the birth of its launch, if it is taken. */
static void take_process(Run *run, pid_t pid, GArray *births)
{
    g_autofree char *executable = procfs_link("%d/exe", pid);
    g_autofree char *program = executable ? program_name_find(pid, executable) : NULL;
    Verdict verdict = VERDICT_ENTERS;
    const uint64_t birth = program ? find_launch(run, pid, program, &verdict) : 0;
    const char *reason = birth ? judge_process(run, pid, executable, verdict) : NULL;
    if (!reason || (run->outside && outside_follows(run->outside, pid)) ||
        !run_watch_from_outside(run, program, reason, NULL))
        return;
    outside_take_running(run->outside, pid);
    outside_begin(run->outside);
    /* One that has ended meanwhile is noted as untraced. */
    if (!outside_follows(run->outside, pid))
        return;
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
