#include "collector/attach/attach.h"

#include "collector/attach/helper.h"
#include "collector/attach/inspect.h"
#include "collector/run.h"
#include "collector/say.h"
#include "collector/trace/fail.h"

#include <glib-unix.h>
#include <sys/signalfd.h>

static gboolean take_signal(int fd, G_GNUC_UNUSED GIOCondition condition, void *context)
{
    struct signalfd_siginfo info;
    if (read(fd, &info, sizeof info) == sizeof info && info.ssi_signo != SIGCHLD &&
        !(info.ssi_signo == SIGHUP && run_ignores_signal(SIGHUP)))
        ((Run *)context)->should_stop = true;
    return G_SOURCE_CONTINUE;
}

static bool follow(Run *run, pid_t pid, const RecordOptions *options, GError **error)
{
    g_auto(Inheritance) inheritance = {0};
    bool is_static = false;
    if (!inspect_process(pid, &is_static, error))
        return false;
    const int signals = run_watch_signals(&inheritance);
    g_autoptr(Helper) helper = helper_new(error);
    if (!helper || !run_start(run, options, error) || !helper_attach(helper, run, pid, error))
        return false;
    say("attached to pid %d; Ctrl-C ends the recording", pid);
    g_unix_fd_add(signals, G_IO_IN, take_signal, run);
    run_start_clock(run, options);
    while (!run->should_stop)
        g_main_context_iteration(NULL, true);
    return true;
}

int attach_main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    RecordOptions options;
    if (!options_parse(&options, argc, argv, &error))
        return say_failure(error);
    if (options.help) {
        options_print_help(
            "attach [OPTION...] PID",
            "Records a running process's stack at each boundary call, until Ctrl-C.");
        return 0;
    }
    guint64 pid = 0;
    if (!options.operands[0] || options.operands[1] ||
        !g_ascii_string_to_unsigned(options.operands[0], 10, 1, G_MAXINT, &pid, NULL)) {
        say("attach needs one process id, after any options; see heddle attach --help");
        return EXIT_OWN_FAILURE;
    }
    Run run = {0};
    if (!follow(&run, (pid_t)pid, &options, &error))
        say("cannot attach to pid %lu: %s", pid, error->message);
    run_stop(&run);
    return error ? EXIT_OWN_FAILURE : 0;
}
