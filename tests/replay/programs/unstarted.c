// usage: unstarted late|prompt
//
// The main thread creates a worker, takes a lock and exits. A late worker is kept in a signal
// handler before its start routine, as if it had never been scheduled. A prompt one wants the lock.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int has_arrived;
static const char *first = "main";

static void stay(int signal)
{
    has_arrived = signal;
    for (;;)
        continue;
}

static void *work(void *unused)
{
    has_arrived = 1;
    pthread_mutex_lock(&lock);
    first = "worker";
    pthread_mutex_unlock(&lock);
    return unused;
}

int main(int argc, char **argv)
{
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    sigprocmask(SIG_BLOCK, &all, NULL);
    signal(SIGUSR1, stay);
    if (strcmp(argv[argc - 1], "late") == 0)
        kill(getpid(), SIGUSR1);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &none);
    pthread_create(&(pthread_t){0}, &attributes, work, NULL);
    do
        usleep(50000);
    while (!has_arrived);
    pthread_mutex_lock(&lock);
    puts(first);
    return 0;
}
