/* Reports all that a sampler could disturb. */
#include "busy.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/time.h>

static volatile sig_atomic_t own, strange;

static void count(int number, siginfo_t *info, void *context)
{
    ++*(number == SIGPROF && info->si_code == SI_KERNEL ? &own : &strange);
}

int main(void)
{
    for (int number = 1; number < NSIG; number++)
        sigaction(number, &(struct sigaction){.sa_sigaction = count, .sa_flags = SA_SIGINFO}, NULL);
    DIR *folder = opendir("/proc/self/fd");
    for (struct dirent *entry; (entry = readdir(folder));)
        printf("%s ", entry->d_name);

    int interrupted = 0;
    const int poller = epoll_create1(0);
    for (int i = 0; i < 20; i++) {
        burn(1000);
        interrupted += epoll_wait(poller, &(struct epoll_event){0}, 1, 1) < 0 && errno == EINTR;
    }
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = 10000}, NULL);
    burn(60000);
    /* That timer counts the scheduler's ticks, which on a busy machine can all miss this thread. */
    for (long turn = 0; !own && turn < 10000000000; turn++) {
    }
    printf("\n%d interrupted, %d own signal, %d others\n", interrupted, own, strange);
}
