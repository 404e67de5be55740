#include "collector/cli/steered.h"

#include "collector/cli/run.h"
#include "collector/cli/signal_probe.h"
#include "collector/os/say.h"
#include "common/fail.h"
#include "common/files.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

enum { TICK_MS = 25, LONGEST_TICK_US = 250000 };

bool steered_prepare(Steered *steered, const char *command, const RecordOptions *options,
                     GError **error)
{
    steered->status = EXIT_OWN_FAILURE;
    steered->argv = options->operands;
    if (!options->input || !steered->argv[0])
        return fail(error, "%s needs a trace, then -- and a program; see heddle %s --help", command,
                    command);
    struct stat input, output;
    if (options->has_output && stat(options->input, &input) == 0 &&
        stat(options->output, &output) == 0 && file_is_same(&input, &output))
        return fail(error, "%s is the trace to follow; choose another file for -o", options->input);
    if (!(steered->path = program_find(steered->argv[0], &steered->status, error)))
        return false;
    steered->signals = run_watch_signals(&steered->inheritance);
    steered->probe = probe_start();
    if (!(steered->library = program_find_library("libheddle-steer.so", error)))
        return false;
    if (program_verdict(steered->path, steered->argv, steered->library) != VERDICT_ENTERS)
        return fail(error, "cannot steer %s, as no library for glibc can be preloaded into it",
                    steered->path);
    /* Its daemons stay among heddle's descendants. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return true;
}

bool steered_start(Steered *steered, const SharedPlan *shared, const char *output, GError **error)
{
    g_autofree char *heddle = installed_path("bin/heddle");
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (output)
        g_strv_builder_add_many(builder, heddle, "record", "-o", output, "--", NULL);
    g_strv_builder_addv(builder, (const char **)steered->argv);
    g_auto(GStrv) argv = g_strv_builder_end(builder);

    /* The variables stay in the program's environment, and so reach whatever it launches. */
    g_autofree char *own = g_strdup(g_getenv("LD_PRELOAD"));
    g_autofree char *preload = g_strconcat(steered->library, own ? ":" : NULL, own, NULL);
    g_setenv("LD_PRELOAD", preload, true);
    g_setenv(STEERING_VARIABLE, shared->path, true);
    const pid_t child = program_start(output ? heddle : steered->path, argv, NULL, NULL,
                                      (Takers){0}, &steered->inheritance, &steered->status, error);
    if (own)
        g_setenv("LD_PRELOAD", own, true);
    else
        g_unsetenv("LD_PRELOAD");
    steered->child = MAX(child, 0);
    return child > 0;
}

static void reap_children(Steered *steered)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid != steered->child)
            continue;
        steered->child = 0;
        steered->status = program_exit_status(status);
    }
}

static void take_signal(Steered *steered, const struct signalfd_siginfo *info)
{
    const int number = (int)info->ssi_signo;
    if (number == SIGCHLD)
        return;
    if (number != SIGUSR1 && number != SIGUSR2 && !inheritance_ignores_signal(number))
        steered->interruption = number;
    const bool to_group = probe_saw(steered->probe, number);
    if (steered->child)
        program_pass_signal(steered->child, info, to_group);
}

uint64_t steered_wait(Steered *steered)
{
    const int64_t start_us = g_get_monotonic_time();
    poll(&(struct pollfd){steered->signals, POLLIN, 0}, 1, TICK_MS);
    struct signalfd_siginfo info;
    while (read(steered->signals, &info, sizeof info) == sizeof info)
        take_signal(steered, &info);
    reap_children(steered);
    return 1000 * (uint64_t)MIN(g_get_monotonic_time() - start_us, LONGEST_TICK_US);
}

void steered_clear(Steered *steered)
{
    g_free(steered->path);
    g_free(steered->library);
    g_clear_pointer(&steered->inheritance.open_fds, g_array_unref);
}
