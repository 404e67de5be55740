/* Starts three workers and two timers, all in one routine. */
// build: gcc -O0 -g -D_GNU_SOURCE -pthread $SRC -o $OUT
#include <pthread.h>
#include <stddef.h>

static void *run(void *name)
{
    pthread_setname_np(pthread_self(), name);
    return NULL;
}

int main(void)
{
    char *names[] = {"worker-1", "timer", "worker-2", "timer", "worker-3"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, run, names[i]);
        pthread_join(thread, NULL);
    }
}
