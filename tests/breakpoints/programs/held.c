/* Calls watched() N times under one lock, and prints how many nanoseconds that took. */
// build: gcc -O0 -g -pthread $SRC -o $OUT
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;

static void watched(void)
{
}

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

int main(int argc, char **argv)
{
    pthread_mutex_lock(&held);
    const long start_ns = now_ns();
    for (int left = argc > 1 ? atoi(argv[1]) : 0; left > 0; left--)
        watched();
    const long end_ns = now_ns();
    pthread_mutex_unlock(&held);
    printf("%ld\n", end_ns - start_ns);
    return 0;
}
