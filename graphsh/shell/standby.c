#include "graphsh/shell/standby.h"

#include "common/fail.h"
#include "graphsh/model/progress.h"
#include "graphsh/shell/console.h"
#include "graphsh/shell/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GRACE_US = 5 * G_USEC_PER_SEC, RECHECK_US = 2000 };

static _Atomic pid_t *standby; /* shared by all; 0 if there is none */
static pid_t supervisor;       /* or 0 */
static int wake_reader;        /* the supervisor writes to it the signal that ended the shell */

static void end_with_supervisor(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != supervisor)
        _exit(EXIT_FAILURE);
}

/* Returns whether there were any. Those outside the job, such as an editor that PAGER has left
 * open, are the user's. */
static bool signal_orphans(int signal_number)
{
    g_autofree char *list = NULL;
    bool found = false;
    if (!g_file_get_contents("/proc/thread-self/children", &list, NULL, NULL))
        return false;
    char *rest = list;
    for (pid_t pid; (pid = (pid_t)strtol(rest, &rest, 10)) > 0;) {
        if (pid == *standby || getpgid(pid) != getpgrp())
            continue;
        found = true;
        if (waitpid(pid, NULL, WNOHANG) == 0)
            kill(pid, signal_number);
    }
    return found;
}

/* A dead shell's pager must have given the terminal back before another reads from it. */
static void end_orphans(void)
{
    int64_t deadline_us = g_get_monotonic_time() + GRACE_US;
    while (signal_orphans(SIGTERM) && g_get_monotonic_time() < deadline_us)
        g_usleep(RECHECK_US);
    signal_orphans(SIGKILL);
}

G_GNUC_NORETURN static void exit_likewise(int status)
{
    if (*standby && kill(*standby, SIGKILL) == 0)
        waitpid(*standby, NULL, 0);
    if (WIFSIGNALED(status)) {
        sigset_t none;
        sigemptyset(&none);
        (void)signal(WTERMSIG(status), SIG_DFL);
        (void)raise(WTERMSIG(status));
        sigprocmask(SIG_SETMASK, &none, NULL);
    }
    _exit(WEXITSTATUS(status));
}

/* Returns the process that is the shell now. */
static pid_t reap(pid_t shell, int wake_writer)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        if (pid != shell)
            continue;
        /* The user's shell may take over only after readline has restored the terminal. */
        if (WIFSTOPPED(status)) {
            (void)raise(SIGSTOP);
            kill(shell, SIGCONT);
            continue;
        }
        int cause = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
        if (cause)
            end_orphans();
        if (!*standby || !cause || cause == SIGTERM || cause == SIGHUP || cause == SIGQUIT)
            exit_likewise(status);
        shell = *standby;
        *standby = 0;
        if (write(wake_writer, &cause, sizeof cause) != sizeof cause)
            exit_likewise(status);
    }
    return shell;
}

G_GNUC_NORETURN static void supervise(pid_t shell, int wake_writer, const sigset_t *signals)
{
    for (;;) {
        siginfo_t info;
        int number = sigwaitinfo(signals, &info);
        if (number == SIGCHLD)
            shell = reap(shell, wake_writer);
        /* A key's signal has reached the shell already. A hang-up goes to the session's leader. */
        else if (number > 0 && (info.si_code != SI_KERNEL || number == SIGHUP))
            kill(shell, number);
    }
}

static void warn_of_failure(void)
{
    text_note("graphsh: warning: cannot start a process (%s), so Ctrl-C during a command would "
              "end graphsh",
              g_strerror(errno));
}

void standby_supervise(void)
{
    static const int awaited[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP};
    sigset_t signals, old;
    sigemptyset(&signals);
    for (size_t i = 0; i < G_N_ELEMENTS(awaited); i++)
        sigaddset(&signals, awaited[i]);
    int ends[2];
    standby =
        mmap(NULL, sizeof *standby, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (standby == MAP_FAILED || pipe2(ends, O_CLOEXEC) != 0 ||
        prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) {
        warn_of_failure();
        return;
    }
    pid_t self = getpid();
    (void)signal(SIGCHLD, SIG_DFL);
    (void)fflush(NULL);
    sigprocmask(SIG_BLOCK, &signals, &old);
    pid_t shell = fork();
    if (shell > 0)
        supervise(shell, ends[1], &signals);
    sigprocmask(SIG_SETMASK, &old, NULL);
    if (shell < 0) {
        warn_of_failure();
    } else {
        supervisor = self;
        end_with_supervisor();
    }
    close(ends[1]);
    wake_reader = ends[0];
}

bool standby_begin(GError **error)
{
    if (!supervisor)
        return true;
    (void)fflush(NULL);
    pid_t pid = fork();
    if (pid < 0)
        warn_of_failure();
    if (pid != 0) {
        *standby = MAX(pid, 0);
        return true;
    }
    int cause;
    if (TEMP_FAILURE_RETRY(read(wake_reader, &cause, sizeof cause)) != sizeof cause)
        _exit(EXIT_FAILURE);
    end_with_supervisor();
    progress_set_interrupted(false);
    if (cause == SIGINT)
        return fail(error, "interrupted; the variables are as before");
    console_clear_line();
    return fail(error, "the command ended early (%s); the variables are as before",
                g_strsignal(cause));
}

void standby_end(void)
{
    pid_t pid = supervisor ? atomic_exchange(standby, 0) : 0;
    if (pid && kill(pid, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
}
