#include "collector/record.h"

#include "collector/capture/collector.h"
#include "collector/capture/launches.h"
#include "collector/options.h"
#include "collector/program.h"
#include "collector/say.h"
#include "collector/witness.h"

#include <glib-unix.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

typedef struct {
    const char *output;
    Recording *recording; /* these two are NULL once recording has stopped */
    Collector *collector;
    int witness;
    sigset_t early; /* came before there was a program to get them */
    pid_t child;    /* 0 once it has exited */
    int status;
    bool should_stop;
} Run;

static void stop_recording(Run *run)
{
    if (!run->recording)
        return;
    g_clear_pointer(&run->collector, collector_free);
    g_autoptr(Recording) recording = g_steal_pointer(&run->recording);
    recording_finish(recording);
    const char *failure = trace_writer_failure(recording->writer);
    if (failure)
        say("%s; the trace is whole up to there%s", failure,
            run->child ? ", and the program goes on untraced" : "");
    if (recording->lost)
        say("%lu calls were lost; `heddle info %s` shows where", recording->lost, run->output);
}

static void look_for_end(void *context)
{
    Run *run = context;
    if (run->recording && (recording_has_failed(run->recording) ||
                           (!run->child && collector_is_idle(run->collector))))
        run->should_stop = true;
}

static gboolean end_duration(void *context)
{
    ((Run *)context)->should_stop = true;
    return G_SOURCE_REMOVE;
}

static void reap_children(Run *run)
{
    int status = 0;
    /* As the first process of a container, Heddle is given every orphan. */
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid != run->child)
            continue;
        run->child = 0;
        run->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
        look_for_end(run);
    }
}

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static void pass_on(Run *run, const struct signalfd_siginfo *info)
{
    const int number = (int)info->ssi_signo;
    const bool to_group = witness_saw(run->witness, number) && !sigismember(&run->early, number);
    sigdelset(&run->early, number);
    if (run->child) {
        /* Without Heddle the program would lead this group, and so could not have left it. */
        if ((!to_group || getpgid(run->child) != getpgrp()) && (pid_t)info->ssi_pid != run->child)
            kill(run->child, number);
        return;
    }
    /* Under nohup, the end of the terminal is not the end of the recording. */
    if (!run->collector || (to_group && is_ignored(number)))
        return;
    /* What is left has put itself in the background, out of reach of the terminal's keys. */
    g_autoptr(GArray) pids = collector_topmost_processes(run->collector);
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
    Run *run = context;
    struct signalfd_siginfo info;
    if (read(fd, &info, sizeof info) == sizeof info) {
        reap_children(run);
        if (info.ssi_signo != SIGCHLD)
            pass_on(run, &info);
    }
    return G_SOURCE_CONTINUE;
}

static int watch_signals(Inheritance *inheritance)
{
    static const int handled[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < G_N_ELEMENTS(handled); i++)
        sigaddset(&signals, handled[i]);
    inheritance_take(inheritance, &signals);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

static void note_untraced(Recording *recording, const char *path, Verdict verdict)
{
    RECORDING_LOCKED(recording);
    recording_note(recording, NOTE_UNTRACED, "%s was not traced, because %s", path,
                   verdict_reason(verdict));
}

static bool run_program(Run *run, const RecordOptions *options, GError **error)
{
    g_autofree char *path = program_find(options->operands[0], &run->status, error);
    if (!path)
        return false;
    run->status = EXIT_OWN_FAILURE;
    g_auto(Inheritance) inheritance = {0};
    const int signals = watch_signals(&inheritance);
    run->witness = witness_start();
    g_autofree char *shim = program_find_shim(error);
    if (!shim || !(run->recording = recording_open(options, error)) ||
        !(run->collector = collector_new(run->recording, look_for_end, run, error)))
        return false;

    const Verdict verdict = program_verdict(path);
    g_autofree char *invitation =
        verdict == VERDICT_ENTERS ? collector_invitation(run->collector) : NULL;
    sigpending(&run->early);
    const pid_t child =
        program_start(path, options->operands, shim, invitation, &inheritance, &run->status, error);
    if (child < 0)
        return false;
    run->child = child;
    inheritance_release(&inheritance);
    if (!invitation)
        note_untraced(run->recording, path, verdict);
    g_unix_fd_add(signals, G_IO_IN, take_signal, run);
    if (options->duration_s > 0)
        g_timeout_add((guint)(options->duration_s * 1000), end_duration, run);
    while (run->child || run->recording) {
        g_main_context_iteration(NULL, true);
        if (run->should_stop && run->recording && invitation &&
            !collector_was_joined(run->collector))
            note_untraced(run->recording, path, verdict);
        if (run->should_stop)
            stop_recording(run);
    }
    return true;
}

int record_main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    RecordOptions options;
    if (!options_parse(&options, argc, argv, &error))
        return say_failure(error);
    if (options.help) {
        options_print_help("record [OPTION...] -- PROGRAM [ARG...]",
                           "Runs a program, and records its stack at each boundary call.");
        return 0;
    }
    if (!options.operands[0]) {
        say("record needs a program to run; see heddle record --help");
        return EXIT_OWN_FAILURE;
    }
    Run run = {.output = options.output};
    if (!run_program(&run, &options, &error))
        say_failure(error);
    stop_recording(&run);
    return run.status;
}
