#include "collector/cli/program.h"

#include "collector/os/say.h"
#include "common/fail.h"
#include "preload/executable.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static bool cannot_run(const char *name, int cause, int *status, GError **error)
{
    *status = cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    return fail(error, "cannot run %s: %s", name, g_strerror(cause));
}

char *program_find(const char *name, int *status, GError **error)
{
    char found[PAGE_BYTES];
    if (*name && executable_search(AT_FDCWD, name, g_getenv("PATH"), found))
        return g_strdup(found);
    *status = EXIT_NOT_FOUND;
    if (!strchr(name, '/'))
        fail(error, "cannot run %s: no such program in PATH", name);
    else if (g_file_test(name, G_FILE_TEST_IS_DIR))
        cannot_run(name, EISDIR, status, error);
    else
        cannot_run(name, access(name, X_OK) == 0 ? EACCES : errno, status, error);
    return NULL;
}

Verdict program_verdict(const char *path, char **argv, const char *shim)
{
    /* A static program needs no shim. */
    const Verdict verdict = executable_verdict(AT_FDCWD, AT_FDCWD, path, argv, executable_loader());
    return verdict == VERDICT_ENTERS ? loader_verdict(environ, shim) : verdict;
}

char *program_find_library(const char *name, GError **error)
{
    g_autofree char *own = g_file_read_link("/proc/self/exe", error);
    if (!own)
        return NULL;
    /* Once installed it has a folder of its own, where no linker looks. */
    g_autofree char *folder = g_canonicalize_filename("../../lib/heddle", own);
    g_autofree char *relative =
        g_strconcat(g_file_test(folder, G_FILE_TEST_IS_DIR) ? "" : "../", name, NULL);
    g_autofree char *path = g_canonicalize_filename(relative, folder);
    if (access(path, R_OK) != 0) {
        fail(error, "cannot read %s: %s", path, g_strerror(errno));
        return NULL;
    }
    /* The loader splits LD_PRELOAD at the first two and expands the third, with no way to quote. */
    if (!strpbrk(path, " :$"))
        return g_steal_pointer(&path);
    return g_strdup_printf("/proc/%d/fd/%d", getpid(), open(path, O_RDONLY | O_CLOEXEC));
}

char *program_find_shim(GError **error)
{
    return program_find_library("libheddle.so", error);
}

int program_exit_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

void program_pass_signal(pid_t child, const struct signalfd_siginfo *info, bool to_group)
{
    /* Without Heddle the program would lead this group, and so could not have left it. */
    if ((!to_group || getpgid(child) != getpgrp()) && (pid_t)info->ssi_pid != child)
        kill(child, (int)info->ssi_signo);
}

/* The shim takes out the last of each variable, which leaves the user's own as they were. */
static GStrv environment_for(const char *shim, const char *invitation)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)environ);
    if (invitation) {
        const char *own = g_getenv("LD_PRELOAD");
        g_autofree char *preload = g_strconcat("LD_PRELOAD=", shim, own ? ":" : NULL, own, NULL);
        g_autofree char *socket = g_strconcat(SOCKET_VARIABLE "=", invitation, NULL);
        g_strv_builder_add_many(builder, preload, socket, NULL);
    }
    return g_strv_builder_end(builder);
}

/* The child declares its tracer for Yama, and waits to be seized. */
static void await_takers(int line, const Breakpoints *breakpoints)
{
    char word = 0;
    if (breakpoints)
        prctl(PR_SET_PTRACER, breakpoints_tracer(breakpoints));
    if (write(line, &word, 1) != 1 || read(line, &word, 1) != 1)
        _exit(EXIT_OWN_FAILURE);
}

static bool hand_over(int line, pid_t pid, Takers takers, GError **error)
{
    char word = 0;
    (void)!read(line, &word, 1);
    if ((takers.sampler && !sampler_take_child(takers.sampler, pid, error)) ||
        (takers.outside && !outside_take_child(takers.outside, pid, error)) ||
        (takers.breakpoints && !breakpoints_take_child(takers.breakpoints, pid, error)))
        return false;
    (void)!write(line, &word, 1);
    return true;
}

pid_t program_start(const char *path, char **argv, const char *shim, const char *invitation,
                    Takers takers, const Inheritance *inheritance, int *status, GError **error)
{
    g_auto(GStrv) environment = environment_for(shim, invitation);
    g_autofree char *file = strchr(path, '/') ? g_strdup(path) : g_strconcat("./", path, NULL);
    const bool is_taken = takers.breakpoints || takers.sampler || takers.outside;
    int report[2], cause = 0;
    const pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, report) == 0 ? fork() : -1;
    if (pid < 0) {
        *status = EXIT_OWN_FAILURE;
        fail(error, "cannot start a process: %s", g_strerror(errno));
        return -1;
    }
    if (pid == 0) {
        close(report[0]);
        if (is_taken)
            await_takers(report[1], takers.breakpoints);
        setrlimit(RLIMIT_NOFILE, &inheritance->descriptors);
        sigaction(SIGCHLD, &inheritance->on_child, NULL);
        sigprocmask(SIG_SETMASK, &inheritance->blocked, NULL);
        execvpe(file, argv, environment);
        cause = errno;
        _exit(write(report[1], &cause, sizeof cause) < 0);
    }
    close(report[1]);
    if (is_taken && !hand_over(report[0], pid, takers, error)) {
        close(report[0]);
        waitpid(pid, NULL, 0);
        *status = EXIT_OWN_FAILURE;
        return -1;
    }
    const bool failed = read(report[0], &cause, sizeof cause) == sizeof cause;
    close(report[0]);
    if (!failed)
        return pid;
    waitpid(pid, NULL, 0);
    cannot_run(path, cause, status, error);
    return -1;
}
