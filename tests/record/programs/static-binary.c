// A statically linked threaded program, which no preloaded library can enter. A recording must
// show 10 locks under worker in each of two threads, or say plainly that it could not see them.
// probe_lock: 20
// build: gcc -O2 -g -pthread -static $SRC -o $OUT
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noipa))
#define CHECK(x)                                               \
    do {                                                       \
        if (!(x)) {                                            \
            dprintf(1, "line %d: %s: FAILED\n", __LINE__, #x); \
            _exit(1);                                          \
        }                                                      \
    } while (0)

static pthread_mutex_t probe_mutex = PTHREAD_MUTEX_INITIALIZER;
static int probe_count;

NOINLINE void probe_lock(void)
{
    CHECK(pthread_mutex_lock(&probe_mutex) == 0);
    probe_count++;
    CHECK(pthread_mutex_unlock(&probe_mutex) == 0);
}

NOINLINE void *worker(void *arg)
{
    for (int i = 0; i < 10; i++)
        probe_lock();
    return arg;
}

int main(void)
{
    alarm(60);
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        CHECK(pthread_create(&threads[i], NULL, worker, NULL) == 0);
    for (int i = 0; i < 2; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    CHECK(probe_count == 20);
    puts("static-binary ok");
    return 0;
}
