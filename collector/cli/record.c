#include "collector/cli/commands.h"
#include "collector/cli/launched.h"
#include "collector/cli/run.h"
#include "collector/cli/signal_probe.h"
#include "collector/cli/way.h"
#include "collector/os/say.h"
#include "common/fail.h"
#include "common/files.h"

#include <glib-unix.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

typedef struct {
    Run run;
    int probe;
    sigset_t early; /* came before there was a program to get them */
    int status;
    bool was_interrupted; /* under an observer, for which that is an ordinary end */
} Launched;

static void expect_child(Run *run, pid_t child)
{
    RECORDING_LOCKED(run->recording);
    run->child = run->capture->tasks->child.pid = child;
    run->capture->tasks->child.thread = NO_ID;
}

/* Its main thread gave no last reading of its CPU time, and the kernel keeps one until the wait. */
static void read_dead_child(Run *run)
{
    collector_drain(run->collector);
    RECORDING_LOCKED(run->recording);
    task_table_read_dead_child(run->capture->tasks);
}

/* One that can be waited for, or 0. */
static pid_t find_zombie(void)
{
    siginfo_t child = {0};
    return waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0 ? child.si_pid : 0;
}

static void reap_children(Launched *launched)
{
    Run *run = &launched->run;
    int status = 0;
    /* As the first process of a container, Heddle has to reap orphans. */
    for (pid_t pid; (pid = find_zombie()) > 0;) {
        if (pid == run->child && run->recording)
            read_dead_child(run);
        waitpid(pid, &status, 0);
        if (pid != run->child)
            continue;
        run->child = 0;
        launched->status = program_exit_status(status);
        run_look_for_end(run);
    }
}

static void pass_on(Launched *launched, const struct signalfd_siginfo *info)
{
    Run *run = &launched->run;
    const int number = (int)info->ssi_signo;
    const bool to_group =
        probe_saw(launched->probe, number) && !sigismember(&launched->early, number);
    sigdelset(&launched->early, number);
    if (run->child) {
        program_pass_signal(run->child, info, to_group);
        return;
    }
    /* Under nohup, a hang-up does not end the recording. */
    if (!run->collector || (to_group && inheritance_ignores_signal(number)))
        return;
    /* The remaining processes have daemonised, so the terminal's signals miss them. */
    g_autoptr(GArray) pids = collector_topmost_processes(run->collector);
    if (pids->len == 0 && run->sampler)
        sampler_add_topmost_processes(run->sampler, pids);
    if (pids->len == 0 && run->outside)
        outside_add_topmost_processes(run->outside, pids);
    for (guint i = 0; i < pids->len; i++) {
        const pid_t pid = g_array_index(pids, pid_t, i);
        if (!to_group) {
            kill(pid, number);
        } else if (getpgid(pid) != getpgrp()) {
            say("pid %d goes on, untraced", pid);
            run->should_stop = true;
        }
    }
    run->should_stop |= pids->len == 0;
}

static gboolean take_signal(int fd, G_GNUC_UNUSED GIOCondition condition, void *context)
{
    Launched *launched = context;
    struct signalfd_siginfo info;
    if (read(fd, &info, sizeof info) == sizeof info) {
        reap_children(launched);
        if (info.ssi_signo != SIGCHLD)
            pass_on(launched, &info);
        if (launched->run.observer && (info.ssi_signo == SIGINT || info.ssi_signo == SIGTERM))
            launched->was_interrupted = launched->run.should_stop = true;
    }
    return G_SOURCE_CONTINUE;
}

static void note_untraced(Recording *recording, const char *path, Verdict verdict)
{
    RECORDING_LOCKED(recording);
    launches_note_untraced(recording, path, verdict);
}

/* Replacing that file would leave the program writing to one that has no name. */
static bool check_streams(const char *output, GError **error)
{
    return !g_file_test(output, G_FILE_TEST_IS_REGULAR) ||
           !(file_is_open_as(output, STDOUT_FILENO) || file_is_open_as(output, STDERR_FILENO)) ||
           fail(error, "%s takes the program's own output; choose another file for the trace",
                output);
}

/* Where that is best but cannot be had, the program runs by whatever way is left. */
static bool choose_outside(Run *run, const char *path, Verdict verdict, GError **error)
{
    g_autoptr(GError) cause = NULL;
    const char *reason =
        options_watch_calls(run->options) ? way_outside_because(path, verdict, run->options) : NULL;
    if (!reason || run_watch_from_outside(run, path, reason, &cause))
        return true;
    if (run->options->from_outside)
        return fail(error, "%s", cause->message);
    run_note_second_best(run, path, cause);
    return true;
}

static bool run_program(Launched *launched, const RecordOptions *options, GError **error)
{
    Run *run = &launched->run;
    g_autofree char *path = program_find(options->operands[0], &launched->status, error);
    if (!path)
        return false;
    launched->status = EXIT_OWN_FAILURE;
    g_auto(Inheritance) inheritance = {0};
    const int signals = run_watch_signals(&inheritance);
    launched->probe = probe_start();
    g_autofree char *shim = program_find_shim(error);
    if (!shim || !check_streams(options->output, error) || !run_start(run, options, error))
        return false;

    const Verdict verdict = program_verdict(path, options->operands, shim);
    if (!choose_outside(run, path, verdict, error))
        return false;
    const bool goes_inside = options_watch_calls(options) && !run->outside;
    g_autofree char *invitation =
        verdict == VERDICT_ENTERS && goes_inside ? collector_invitation(run->collector) : NULL;
    Breakpoints *breakpoints = NULL;
    if (verdict == VERDICT_STATIC && goes_inside &&
        !(breakpoints = watcher_start_breakpoints(run->watcher, error)))
        return false;
    watcher_allow_breakpoints(run->watcher);
    sigpending(&launched->early);
    const pid_t child = program_start(path, options->operands, shim, invitation,
                                      (Takers){breakpoints, run->sampler, run->outside},
                                      &inheritance, &launched->status, error);
    if (child < 0)
        return false;
    expect_child(run, child);
    inheritance_release(&inheritance);
    if (!invitation && !breakpoints && !run->outside &&
        (options_watch_calls(options) || verdict == VERDICT_PRIVILEGED))
        note_untraced(run->recording, path, verdict);
    g_unix_fd_add(signals, G_IO_IN, take_signal, launched);
    /* The loader may yet fail, as it does when a library is missing. */
    if (!invitation || !run_would_replace(run))
        run_begin(run);
    run_start_clock(run, options);
    while (run->child || run->recording) {
        g_main_context_iteration(NULL, true);
        if (run->recording)
            launched_take_shimless(run);
        if (run->recording && collector_was_joined(run->collector))
            run_begin(run);
        if (run->should_stop && run->recording && invitation &&
            !collector_was_joined(run->collector))
            note_untraced(run->recording, path, verdict);
        if (run->should_stop)
            (run->observer ? run_finish : run_stop)(run);
    }
    if (!run->has_begun)
        say("nothing was recorded, so %s is still the earlier trace", run->output);
    return true;
}

int record_run(const RecordOptions *options, const RunObserver *observer)
{
    g_autoptr(GError) error = NULL;
    Launched launched = {.run.observer = observer};
    if (!run_program(&launched, options, &error))
        say_failure(error);
    run_finish(&launched.run);
    return launched.was_interrupted ? 0 : launched.status;
}

int record_main(const RecordOptions *options)
{
    if (options->operands[0])
        return record_run(options, NULL);
    say("record needs a program to run; see heddle record --help");
    return EXIT_OWN_FAILURE;
}
