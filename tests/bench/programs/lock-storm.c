// Locks and unlocks uncontended mutexes as fast as it can, and prints the nanoseconds per call.
// usage: lock-storm ROUNDS DEPTH PATHS THREADS [wait]
// With `wait` it prints a line, and begins when its input ends.
// Each thread makes 2 * ROUNDS calls from stacks about DEPTH frames deep. With PATHS 1 the stack
// never changes; otherwise each round takes one of PATHS stacks at random, all of one size.
// build: gcc -O2 -g -pthread $SRC -o $OUT
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define FRAME __attribute__((noinline, noipa))
#define NO_TAIL_CALL __asm__ volatile("")

enum { MAX_THREADS = 64, OUTER_FRAMES = 6 };

static long rounds;
static int depth;
static unsigned paths;

FRAME void touch(pthread_mutex_t *mutex, long times)
{
    while (times--) {
        pthread_mutex_lock(mutex);
        pthread_mutex_unlock(mutex);
    }
    NO_TAIL_CALL;
}

typedef void step_fn(pthread_mutex_t *, int left, unsigned path, long times);
step_fn step_even, step_odd;
static step_fn *const steps[] = {step_even, step_odd};

#define STEP(name)                                                               \
    FRAME void name(pthread_mutex_t *mutex, int left, unsigned path, long times) \
    {                                                                            \
        if (left > 0)                                                            \
            steps[path & 1](mutex, left - 1, path >> 1, times);                  \
        else                                                                     \
            touch(mutex, times);                                                 \
        NO_TAIL_CALL;                                                            \
    }
STEP(step_even)
STEP(step_odd)

FRAME void *storm(void *unused)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    unsigned seed = 1;
    if (paths == 1)
        step_even(&mutex, depth - OUTER_FRAMES, 0, rounds);
    else
        for (long i = 0; i < rounds; i++)
            step_even(&mutex, depth - OUTER_FRAMES, (unsigned)rand_r(&seed) % paths, 1);
    NO_TAIL_CALL;
    return unused;
}

int main(int argc, char **argv)
{
    int threads = argc >= 5 ? atoi(argv[4]) : 0;
    if (threads < 1 || threads > MAX_THREADS || atol(argv[1]) < 1 || atoi(argv[3]) < 1) {
        fputs("usage: lock-storm ROUNDS DEPTH PATHS THREADS [wait]\n", stderr);
        return 2;
    }
    rounds = atol(argv[1]);
    depth = atoi(argv[2]);
    paths = (unsigned)atoi(argv[3]);

    if (argc > 5) {
        puts("waiting");
        fflush(stdout);
        getchar();
    }

    struct timespec from, to;
    pthread_t workers[MAX_THREADS];
    clock_gettime(CLOCK_MONOTONIC, &from);
    for (int i = 0; i < threads; i++)
        pthread_create(&workers[i], NULL, storm, NULL);
    for (int i = 0; i < threads; i++)
        pthread_join(workers[i], NULL);
    clock_gettime(CLOCK_MONOTONIC, &to);

    double elapsed = 1e9 * (double)(to.tv_sec - from.tv_sec) + (double)(to.tv_nsec - from.tv_nsec);
    printf("%.1f ns/call\n", elapsed / (2.0 * (double)rounds * threads));
    return 0;
}
