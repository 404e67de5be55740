// Prints its pid, then the number of each signal that it gets, until SIGUSR2.
// With an argument, it first puts itself in the background.
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    if (argc > 1 && daemon(1, 1) != 0)
        return 1;
    alarm(60);
    setlinebuf(stdout);
    printf("%d\n", getpid());
    for (int number; sigwait(&signals, &number) == 0 && number != SIGUSR2 && number != SIGALRM;)
        printf("%d\n", number);
    return 0;
}
