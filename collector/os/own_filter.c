#include "collector/os/own_filter.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

bool own_filter_exists(void)
{
    return prctl(PR_GET_SECCOMP) > 0;
}

bool own_filter_kills(long number)
{
    const pid_t child = own_filter_exists() ? fork() : -1;
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        syscall(number, 0, 0, 0, 0, 0);
        _exit(0);
    }
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && WIFSIGNALED(status) &&
           WTERMSIG(status) == SIGSYS;
}
