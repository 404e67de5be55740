/* Lives in boundaries. Usage: steps COUNT */
#define _GNU_SOURCE
#include "busy.h"

#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_spinlock_t spinlock;

/* It ends in a tail call, by way of the PLT. */
static FRAME void step(void)
{
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
}

static FRAME void *spinner(void *unused)
{
    pthread_spin_lock(&spinlock);
    return NULL;
}

static void await_spinning(pthread_t thread)
{
    clockid_t clock;
    pthread_getcpuclockid(thread, &clock);
    for (struct timespec spun = {0}; !spun.tv_sec && spun.tv_nsec < 30000000; usleep(1000))
        clock_gettime(clock, &spun);
}

static sigjmp_buf escape;

static void leave(int number)
{
    siglongjmp(escape, 1);
}

/* Its wait never returns. */
static FRAME void abandon(void)
{
    signal(SIGALRM, leave);
    sigset_t alarm, before;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigprocmask(SIG_BLOCK, &alarm, &before);
    raise(SIGALRM);
    if (!sigsetjmp(escape, 1))
        ppoll(NULL, 0, NULL, &before);
    burn(30000);
    NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
    pthread_t thread;
    pthread_spin_init(&spinlock, 0);
    pthread_spin_lock(&spinlock);
    pthread_create(&thread, NULL, spinner, NULL);
    await_spinning(thread);
    pthread_spin_unlock(&spinlock);
    pthread_join(thread, NULL);
    for (long left = atol(argv[1]); left > 0; left--)
        step();
    abandon();
}
