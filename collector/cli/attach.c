#include "collector/attach/helper.h"
#include "collector/attach/inspect.h"
#include "collector/attach/target.h"
#include "collector/cli/commands.h"
#include "collector/cli/launched.h"
#include "collector/cli/way.h"
#include "collector/os/procfs.h"
#include "collector/os/say.h"
#include "common/arrays.h"
#include "common/fail.h"

#include <glib-unix.h>
#include <sys/signalfd.h>

/* The kernel tells only 2,048 shims of their collector's death (server_add()). */
enum { MAX_PROCESSES = 2000 };

/* A process may fork until it has been attached to, so /proc is read again for such children. */
enum { MAX_LISTINGS = 4 };

typedef struct {
    pid_t pid;
    char *reason;
} Refusal;

typedef struct {
    Run run;
    Target *target;
    Helper *helper;  /* NULL if there are only samples to take */
    bool holds_back; /* nothing is recorded while processes are being entered or left */
    bool has_passed_filters;
    GArray *attached; /* pid_t */
    GArray *refusals;
    GPtrArray *shimless; /* the Tracee of each static program */
} Attaching;

static gboolean take_signal(int fd, G_GNUC_UNUSED GIOCondition condition, void *context)
{
    struct signalfd_siginfo info;
    if (read(fd, &info, sizeof info) == sizeof info && info.ssi_signo != SIGCHLD &&
        !(info.ssi_signo == SIGHUP && inheritance_ignores_signal(SIGHUP)))
        ((Run *)context)->should_stop = true;
    return G_SOURCE_CONTINUE;
}

/* Until every process and probe is in, and once one is out, the trace would show requests that
 * never reached a backend or a watched function, and ones that were slow for Heddle's own stops. */
static void let_record(const Attaching *attaching, bool on)
{
    if (!attaching->run.recording || !attaching->holds_back)
        return;
    RECORDING_LOCKED(attaching->run.recording);
    capture_turn(attaching->run.capture, on);
}

/* The processes ran, unwatched, between the first look at them and the hooks or probes. */
static void read_mappings_again(const Run *run)
{
    RECORDING_LOCKED(run->recording);
    task_table_read_mappings(run->capture->tasks, clock_now_ns(&run->recording->clock));
    task_table_look_for_io_uring(run->capture->tasks, clock_now_ns(&run->recording->clock));
}

static void add_shimless(Attaching *attaching, pid_t pid)
{
    RECORDING_LOCKED(attaching->run.recording);
    g_ptr_array_add(attaching->shimless,
                    tracee_new(attaching->run.capture->tasks, pid, ORIGIN_ATTACH, NO_ID));
}

static bool attach_to_static(Attaching *attaching, pid_t pid, GError **error)
{
    Run *run = &attaching->run;
    add_shimless(attaching, pid);
    Breakpoints *breakpoints = watcher_start_breakpoints(run->watcher, error);
    return breakpoints && helper_snapshot(attaching->helper, run->capture, pid, error) &&
           breakpoints_take_running(breakpoints, pid, error);
}

static bool attach_with_shim(Attaching *attaching, pid_t pid, GError **error)
{
    Run *run = &attaching->run;
    g_autofree char *shim = program_find_shim(error);
    attaching->has_passed_filters |= procfs_has_own_seccomp_filter(pid);
    return shim &&
           helper_attach(attaching->helper, run->collector, run->watcher, shim, pid, error) &&
           watcher_set_breakpoints(run->watcher, pid, error);
}

/* `reason` is as in "it is a Go program". */
static bool attach_from_outside(Attaching *attaching, pid_t pid, const char *reason, GError **error)
{
    g_autofree char *name = procfs_read("%d/comm", pid);
    if (!run_watch_from_outside(&attaching->run, name ? g_strchomp(name) : "it", reason, error))
        return false;
    outside_take_running(attaching->run.outside, pid);
    return true;
}

static bool attach_to(Attaching *attaching, pid_t pid, GError **error)
{
    if (!attaching->helper)
        return sampler_may_take(pid, error);
    const RecordOptions *options = attaching->run.options;
    Verdict verdict = VERDICT_FOREIGN;
    if (!(options->from_outside ? inspect_is_process(pid, error)
                                : inspect_process(pid, &verdict, error)))
        return false;
    g_autoptr(GError) cause = NULL;
    g_autofree char *executable = g_strdup_printf("/proc/%d/exe", procfs_living_thread(pid));
    const char *reason = way_outside_because(executable, verdict, options);
    /* A filter may punish the system calls that a thread makes after ptrace has stopped it. */
    if (!reason && verdict == VERDICT_STATIC && !options->at && !options->at_types &&
        procfs_has_own_seccomp_filter(pid))
        reason = "it is statically linked, and under a seccomp filter";
    if (reason && attach_from_outside(attaching, pid, reason, &cause))
        return true;
    if (verdict == VERDICT_FOREIGN)
        return fail(error, "%s", cause ? cause->message : "it is not an " MACHINE_NAME " program");
    g_autoptr(GError) ban = NULL;
    if (verdict == VERDICT_ENTERS && !helper_judge_filters(attaching->helper, pid, &ban))
        return attach_from_outside(attaching, pid, ban->message, error);
    if (cause)
        run_note_second_best(&attaching->run, "a process", cause);
    if (!(verdict == VERDICT_STATIC ? attach_to_static : attach_with_shim)(attaching, pid, error))
        return false;
    watcher_allow_breakpoints(attaching->run.watcher);
    return true;
}

/* It was started by a process that had been attached to by then. */
static bool is_followed(const Run *run, pid_t pid)
{
    const Breakpoints *breakpoints = watcher_breakpoints(run->watcher);
    g_autofree char *status = breakpoints ? procfs_read("%d/status", pid) : NULL;
    return collector_follows(run->collector, pid) ||
           (run->outside && outside_follows(run->outside, pid)) ||
           (status && procfs_field(status, "TracerPid") == breakpoints_tracer(breakpoints));
}

static bool has_exited(pid_t pid)
{
    return !procfs_thread_lives(procfs_living_thread(pid));
}

static void try_process(Attaching *attaching, pid_t pid)
{
    g_autoptr(GError) error = NULL;
    if (is_followed(&attaching->run, pid))
        return;
    if (attach_to(attaching, pid, &error))
        g_array_append_val(attaching->attached, pid);
    else if (target_was_given(attaching->target, pid) || !has_exited(pid))
        g_array_append_vals(attaching->refusals, &(Refusal){pid, g_strdup(error->message)}, 1);
}

/* One process is stopped at a time. Those that are in may be waiting for the main loop. */
static void try_processes(Attaching *attaching, const GArray *pids)
{
    for (guint i = 0; i < pids->len && !attaching->run.should_stop; i++) {
        if (i > 0)
            say_progress("attaching to process %u of %u", i + 1, pids->len);
        try_process(attaching, g_array_index(pids, pid_t, i));
        g_main_context_iteration(NULL, false);
    }
    say_progress_end();
}

static void say_refusals(const Attaching *attaching)
{
    Recording *recording = attaching->run.recording;
    RECORDING_LOCKED(recording);
    FOR_EACH(Refusal, refusal, attaching->refusals)
        recording_note(recording, NOTE_UNTRACED, "cannot attach to pid %d%s: %s", refusal->pid,
                       attaching->attached->len ? ", and goes on without it" : "", refusal->reason);
}

static bool attach_to_all(Attaching *attaching, const GArray *pids, GError **error)
{
    Run *run = &attaching->run;
    run->is_attaching = true;
    let_record(attaching, false);
    try_processes(attaching, pids);
    for (guint listings = 1, before = 0;
         listings < MAX_LISTINGS && attaching->attached->len > before; listings++) {
        before = attaching->attached->len;
        g_autoptr(GArray) younger = target_take_new(attaching->target);
        try_processes(attaching, younger);
    }
    run->is_attaching = false;
    say_refusals(attaching);
    if (attaching->attached->len == 0)
        return attaching->refusals->len == 0 &&
               fail(error, "%s before it could be attached to",
                    run->should_stop ? "heddle was stopped" : "the target exited");
    read_mappings_again(run);
    return true;
}

/* Children that were forked after their parents were attached to have no timers to inherit. */
static bool start_sampling(Attaching *attaching, GError **error)
{
    Run *run = &attaching->run;
    if (!run->sampler)
        return true;
    g_autoptr(GArray) pids = collector_processes(run->collector);
    g_array_prepend_vals(pids, attaching->attached->data, attaching->attached->len);
    g_autoptr(GError) cause = NULL;
    FOR_EACH(pid_t, pid, pids)
        if (!sampler_take_running(run->sampler, *pid, &cause))
            return run_go_without_samples(run, cause, error);
    return true;
}

/* It may fail with no error, having said why. */
static bool begin(Attaching *attaching, const RecordOptions *options, GError **error)
{
    Run *run = &attaching->run;
    if (!(attaching->target = target_new(&options->target, error)))
        return false;
    g_autoptr(GArray) pids = target_take_new(attaching->target);
    if (pids->len > MAX_PROCESSES)
        return fail(error, "the target has %u processes, and heddle attaches to at most %d",
                    pids->len, MAX_PROCESSES);
    g_auto(Inheritance) inheritance = {0};
    g_unix_fd_add(run_watch_signals(&inheritance), G_IO_IN, take_signal, run);
    attaching->holds_back = options_watch_calls(options) &&
                            (options->at || options->at_types || pids->len > 1 || run->observer);
    if (options_watch_calls(options) && !(attaching->helper = helper_new(error)))
        return false;
    if (!run_start(run, options, error) || !attach_to_all(attaching, pids, error) ||
        !start_sampling(attaching, error))
        return false;
    let_record(attaching, true);
    if (run->outside)
        outside_begin(run->outside);
    return true;
}

static void say_attached(const Attaching *attaching)
{
    const GArray *pids = attaching->attached;
    g_autofree char *others = pids->len > 1 ? g_strdup_printf(" and %u more", pids->len - 1) : NULL;
    say("attached to pid %d%s%s; Ctrl-C ends the recording", g_array_index(pids, pid_t, 0),
        others ?: "", attaching->has_passed_filters ? " with the shim, which seccomp allows" : "");
}

/* The breakpoints go first, as a process can have only one tracer. */
static void end(Attaching *attaching)
{
    let_record(attaching, false);
    g_clear_pointer(&attaching->run.outside, outside_free);
    if (attaching->run.has_begun)
        watcher_end_trace(attaching->run.watcher);
    g_clear_pointer(&attaching->run.watcher, watcher_free);
    g_clear_pointer(&attaching->helper, helper_free);
    if (attaching->shimless->len > 0) {
        RECORDING_LOCKED(attaching->run.recording);
        g_ptr_array_set_size(attaching->shimless, 0);
    }
    g_clear_pointer(&attaching->target, target_free);
    run_finish(&attaching->run);
}

static void clear_refusal(void *refusal)
{
    g_free(((Refusal *)refusal)->reason);
}

int attach_run(const RecordOptions *options, const RunObserver *observer)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) attached = ARRAY_OF(pid_t), refusals = ARRAY_OF(Refusal);
    g_autoptr(GPtrArray) shimless = g_ptr_array_new_with_free_func((GDestroyNotify)tracee_free);
    g_array_set_clear_func(refusals, clear_refusal);
    Attaching attaching = {
        .run.observer = observer, .attached = attached, .refusals = refusals, .shimless = shimless};
    const bool has_begun = begin(&attaching, options, &error);
    if (has_begun) {
        run_begin(&attaching.run);
        say_attached(&attaching);
        run_start_clock(&attaching.run, options);
        for (; !attaching.run.should_stop; g_main_context_iteration(NULL, true))
            launched_take_shimless(&attaching.run);
    } else if (error) {
        say_failure(error);
    }
    end(&attaching);
    return has_begun ? 0 : EXIT_OWN_FAILURE;
}

int attach_main(const RecordOptions *options)
{
    if (options_have_target(options))
        return attach_run(options, NULL);
    say("attach needs process ids, --port, --unit or --cgroup; see heddle attach --help");
    return EXIT_OWN_FAILURE;
}
