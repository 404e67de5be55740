// Prints what a process is given by its parent, to the file that it names.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

int main(int argc, char **argv, char **environment)
{
    int flags[64];
    for (int fd = 0; fd < 64; fd++)
        flags[fd] = fcntl(fd, F_GETFL);
    FILE *out = fopen(argv[argc - 1], "w");
    for (int fd = 0; fd < 64; fd++)
        fprintf(out, "descriptor %d: %d\n", fd, flags[fd]);
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        fprintf(out, "signal %d: blocked %d, ignored %d\n", number, sigismember(&blocked, number),
                action.sa_handler == SIG_IGN);
    }
    struct rlimit limit;
    for (int resource = 0; getrlimit(resource, &limit) == 0; resource++)
        fprintf(out, "limit %d: %lu %lu\n", resource, limit.rlim_cur, limit.rlim_max);
    fprintf(out, "umask %o\nname %s\n", umask(0), argv[0]);
    while (*environment)
        fprintf(out, "%s\n", *environment++);
    return fclose(out);
}
