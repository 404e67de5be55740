#include "graphsh/shell/standby.h"

#include "collector/trace/fail.h"
#include "graphsh/model/progress.h"
#include "graphsh/shell/shell.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static _Atomic pid_t *standby; /* shared by all; 0 if there is none */
static pid_t supervisor;
static int summons; /* the supervisor writes to it the signal that ended the shell */

static void end_with_supervisor(void)
{
    prctl(PR_SET_PDEATHSIG, SIGHUP);
    if (getppid() != supervisor)
        _exit(EXIT_FAILURE);
}

G_GNUC_NORETURN static void exit_likewise(int status)
{
    if (*standby)
        kill(*standby, SIGKILL);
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
static pid_t reap(pid_t shell, int summoner)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        if (pid != shell)
            continue;
        /* Only now, when readline has put the terminal back, may the user's shell take over. */
        if (WIFSTOPPED(status)) {
            (void)raise(SIGSTOP);
            kill(shell, SIGCONT);
            continue;
        }
        int cause = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
        if (!*standby || !cause || cause == SIGTERM || cause == SIGHUP || cause == SIGQUIT)
            exit_likewise(status);
        shell = *standby;
        *standby = 0;
        if (write(summoner, &cause, sizeof cause) != sizeof cause)
            exit_likewise(status);
    }
    return shell;
}

G_GNUC_NORETURN static void supervise(pid_t shell, int summoner, const sigset_t *signals)
{
    for (;;) {
        siginfo_t info;
        int number = sigwaitinfo(signals, &info);
        if (number == SIGCHLD)
            shell = reap(shell, summoner);
        /* A key's signal has reached the shell already. A hang-up goes to the session's leader. */
        else if (number > 0 && (info.si_code != SI_KERNEL || number == SIGHUP))
            kill(shell, number);
    }
}

bool standby_supervise(GError **error)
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
        prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
        return fail(error, "cannot start the prompt: %s", g_strerror(errno));
    supervisor = getpid();
    (void)signal(SIGCHLD, SIG_DFL);
    (void)fflush(NULL);
    sigprocmask(SIG_BLOCK, &signals, &old);
    pid_t shell = fork();
    if (shell > 0)
        supervise(shell, ends[1], &signals);
    sigprocmask(SIG_SETMASK, &old, NULL);
    if (shell < 0)
        return fail(error, "cannot start the prompt: %s", g_strerror(errno));
    close(ends[1]);
    summons = ends[0];
    end_with_supervisor();
    return true;
}

bool standby_begin(GError **error)
{
    (void)fflush(NULL);
    pid_t pid = fork();
    if (pid < 0)
        shell_note("graphsh: warning: cannot fork (%s), so Ctrl-C would end graphsh",
                   g_strerror(errno));
    if (pid != 0) {
        *standby = MAX(pid, 0);
        return true;
    }
    int cause;
    if (TEMP_FAILURE_RETRY(read(summons, &cause, sizeof cause)) != sizeof cause)
        _exit(EXIT_FAILURE);
    end_with_supervisor();
    progress_set_interrupted(false);
    if (cause == SIGINT)
        return fail(error, "interrupted; the variables are as before");
    return fail(error, "the command ended early (%s); the variables are as before",
                g_strsignal(cause));
}

void standby_end(void)
{
    pid_t pid = *standby;
    *standby = 0;
    if (pid && kill(pid, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
}
