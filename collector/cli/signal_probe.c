#include "collector/cli/signal_probe.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

_Noreturn static void run_probe(int fd)
{
    /* It needs its own name, or `killall heddle` would look like a signal to the group. */
    prctl(PR_SET_NAME, "signal-probe");
    dup2(fd, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    for (int number; read(STDIN_FILENO, &number, sizeof number) == sizeof number;) {
        /* The kernel signals a group's members one after another. */
        const struct timespec timeout = {.tv_nsec = 20000000};
        sigemptyset(&signals);
        sigaddset(&signals, number);
        const bool saw = sigtimedwait(&signals, NULL, &timeout) == number;
        send(STDIN_FILENO, &saw, sizeof saw, MSG_NOSIGNAL);
    }
    _exit(0);
}

int probe_start(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    /* The probe is a grandchild, so that the program is Heddle's only child. */
    const pid_t child = fork();
    if (child == 0) {
        if (fork() == 0)
            run_probe(ends[1]);
        _exit(0);
    }
    close(ends[1]);
    if (child > 0)
        waitpid(child, NULL, 0);
    const struct timeval timeout = {.tv_sec = 1};
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    return ends[0];
}

bool probe_saw(int probe, int signal_number)
{
    bool saw = false;
    return send(probe, &signal_number, sizeof signal_number, MSG_NOSIGNAL) > 0 &&
           recv(probe, &saw, sizeof saw, 0) > 0 && saw;
}
