/* Works in threads and children that soon end. Usage: family THREADS MICROSECONDS_EACH */
#define _GNU_SOURCE
#include "busy.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long each_us;

/* So that a few samples, too few to fill a ring, come by other rings than the thread's birth. */
static void change_processor(void)
{
    cpu_set_t others;
    memset(&others, 0xff, sizeof others);
    CPU_CLR(sched_getcpu(), &others);
    sched_setaffinity(0, sizeof others, &others);
}

static FRAME void *in_thread(void *moves)
{
    pthread_setname_np(pthread_self(), "worker");
    if (moves)
        change_processor();
    burn(each_us);
    return NULL;
}

/* Its first call comes after its samples. */
static FRAME void in_child(void)
{
    burn(30000);
    pthread_mutex_lock(&lock);
    NO_TAIL_CALL();
}

static FRAME void after_exec(void)
{
    burn(5000);
    NO_TAIL_CALL();
}

static FRAME void in_orphan(void)
{
    usleep(100000);
    burn(5000);
    NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
    if (argc == 1) {
        after_exec();
        return 0;
    }
    each_us = atol(argv[2]);
    for (int left = atoi(argv[1]); left > 0; left -= 10) {
        pthread_t threads[10];
        for (int i = 0; i < 10; i++)
            pthread_create(&threads[i], NULL, in_thread, left <= 10 ? "moves" : NULL);
        for (int i = 0; i < 10; i++)
            pthread_join(threads[i], NULL);
    }
    if (fork() == 0) {
        in_child();
        change_processor();
        execl(argv[0], argv[0], NULL);
    }
    wait(NULL);
    if (fork() == 0)
        in_orphan();
}
