#include "collector/attach/helper.h"
#include "collector/attach/inspect.h"
#include "collector/cli/commands.h"
#include "collector/cli/run.h"
#include "collector/os/procfs.h"
#include "collector/os/say.h"
#include "collector/symbolize/symbolize.h"

#include <glib-unix.h>
#include <sys/signalfd.h>

enum { LISTED_CHILDREN = 12 };

static gboolean take_signal(int fd, G_GNUC_UNUSED GIOCondition condition, void *context)
{
    struct signalfd_siginfo info;
    if (read(fd, &info, sizeof info) == sizeof info && info.ssi_signo != SIGCHLD &&
        !(info.ssi_signo == SIGHUP && run_ignores_signal(SIGHUP)))
        ((Run *)context)->should_stop = true;
    return G_SOURCE_CONTINUE;
}

typedef struct {
    Run run;
    Helper *helper;
    bool has_functions; /* of --at or --at-type */
    Tracee *shimless;   /* a static program, which has no shim */
} Attaching;

static void add_shimless(Attaching *attaching, pid_t pid)
{
    RECORDING_LOCKED(attaching->run.recording);
    attaching->shimless = tracee_new(attaching->run.capture->tasks, pid, ORIGIN_ATTACH, NO_ID);
}

/* Until the probes are in, and once they are out, the shim's calls alone would show requests
 * that never entered the watched functions. */
static void let_shim_record(const Attaching *attaching, bool on)
{
    if (!attaching->run.recording || !attaching->has_functions || attaching->shimless)
        return;
    RECORDING_LOCKED(attaching->run.recording);
    capture_turn(attaching->run.capture, on);
}

/* The process ran, unwatched, between the first look at it and the hooks or probes. */
static void read_mappings_again(const Run *run)
{
    RECORDING_LOCKED(run->recording);
    task_table_read_mappings(run->capture->tasks, clock_now_ns(&run->recording->clock));
}

static void mention_children(pid_t parent)
{
    g_autoptr(GArray) pids = procfs_processes();
    g_autoptr(GString) list = g_string_new(NULL);
    unsigned count = 0;
    for (guint i = 0; i < pids->len; i++) {
        const pid_t pid = g_array_index(pids, pid_t, i);
        g_autofree char *status = procfs_read("%d/status", pid);
        if (procfs_field(status, "PPid") == parent && procfs_thread_lives(pid) &&
            ++count <= LISTED_CHILDREN)
            g_string_append_printf(list, " %d", pid);
    }
    if (count > 0)
        say("the children that pid %d has already are not recorded; attach to each that you "
            "want:%s%s",
            parent, list->str, count > LISTED_CHILDREN ? " ..." : "");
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
    let_shim_record(attaching, false);
    g_autofree char *shim = program_find_shim(error);
    return shim &&
           helper_attach(attaching->helper, run->collector, run->watcher, shim, pid, error) &&
           watcher_set_breakpoints(run->watcher, pid, error);
}

static bool begin(Attaching *attaching, pid_t pid, const RecordOptions *options, GError **error)
{
    Run *run = &attaching->run;
    g_auto(Inheritance) inheritance = {0};
    if (!options_watch_calls(options)) {
        g_unix_fd_add(run_watch_signals(&inheritance), G_IO_IN, take_signal, run);
        return sampler_may_take(pid, error) && run_start(run, options, error) &&
               sampler_take_running(run->sampler, pid, error);
    }
    bool is_static = false;
    if (!inspect_process(pid, &is_static, error))
        return false;
    g_unix_fd_add(run_watch_signals(&inheritance), G_IO_IN, take_signal, run);
    attaching->has_functions = options->at || options->at_types;
    attaching->helper = helper_new(error);
    if (!attaching->helper || !run_start(run, options, error))
        return false;
    if (!(is_static ? attach_to_static : attach_with_shim)(attaching, pid, error))
        return false;
    watcher_allow_breakpoints(run->watcher);
    read_mappings_again(run);
    let_shim_record(attaching, true);
    return !run->sampler || sampler_take_running(run->sampler, pid, error);
}

/* The breakpoints go first, as a process can have only one tracer. */
static void end(Attaching *attaching)
{
    let_shim_record(attaching, false);
    if (attaching->run.has_begun)
        watcher_end_trace(attaching->run.watcher);
    g_clear_pointer(&attaching->run.watcher, watcher_free);
    g_clear_pointer(&attaching->helper, helper_free);
    if (attaching->shimless) {
        RECORDING_LOCKED(attaching->run.recording);
        tracee_free(attaching->shimless);
    }
    run_stop(&attaching->run);
}

int attach_main(const RecordOptions *options)
{
    g_autoptr(GError) error = NULL;
    guint64 pid = 0;
    if (!options->operands[0] || options->operands[1] ||
        !g_ascii_string_to_unsigned(options->operands[0], 10, 1, G_MAXINT, &pid, NULL)) {
        say("attach needs one process id, after any options; see heddle attach --help");
        return EXIT_OWN_FAILURE;
    }
    mention_children((pid_t)pid);
    Attaching attaching = {0};
    if (begin(&attaching, (pid_t)pid, options, &error)) {
        run_begin(&attaching.run);
        say("attached to pid %lu; Ctrl-C ends the recording", pid);
        run_start_clock(&attaching.run, options);
        while (!attaching.run.should_stop)
            g_main_context_iteration(NULL, true);
    } else {
        say("cannot attach to pid %lu: %s", pid, error->message);
    }
    end(&attaching);
    if (attaching.run.is_published)
        symbolize_after_recording(attaching.run.output, options->debug);
    return error ? EXIT_OWN_FAILURE : 0;
}
