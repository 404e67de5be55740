/* Calls watched() N times under one lock, and prints how many nanoseconds that took. */
// build: gcc -O0 -g -pthread $SRC -o $OUT
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER, other = PTHREAD_MUTEX_INITIALIZER;

static void watched(void)
{
}

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static long time_hold(pthread_mutex_t *mutex, int calls)
{
    const long start_ns = now_ns();
    pthread_mutex_lock(mutex);
    while (calls--)
        watched();
    pthread_mutex_unlock(mutex);
    return now_ns() - start_ns;
}

int main(int argc, char **argv)
{
    /* The first round has the shim learn these stacks, so that it adds little to the second. */
    long took_ns = 0;
    for (int round = 0; round < 2; round++)
        took_ns = time_hold(round ? &held : &other, round * atoi(argv[argc - 1]));
    printf("%ld\n", took_ns);
    return 0;
}
