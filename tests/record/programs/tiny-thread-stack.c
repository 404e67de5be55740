// Runs threads on PTHREAD_STACK_MIN stacks, most of which a local buffer takes up, leaving under
// 3 KiB free on x86-64. A recording must show probe_lock under small_worker five times in each
// of four threads, and once under main.
// probe_lock: 21
#define _GNU_SOURCE
#include <limits.h>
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

NOINLINE void *small_worker(void *arg)
{
    volatile char buffer[9 * 1024];
    for (size_t i = sizeof buffer; i-- > 0;)
        buffer[i] = (char)i;
    for (int i = 0; i < 5; i++)
        probe_lock();
    for (size_t i = 0; i < sizeof buffer; i++)
        CHECK(buffer[i] == (char)i);
    return arg;
}

int main(void)
{
    alarm(60);
    probe_lock(); // also binds the lock symbols while there is plenty of stack
    pthread_attr_t attr;
    pthread_t threads[4];
    pthread_attr_init(&attr);
    CHECK(pthread_attr_setstacksize(&attr, PTHREAD_STACK_MIN) == 0);
    for (int i = 0; i < 4; i++)
        CHECK(pthread_create(&threads[i], &attr, small_worker, NULL) == 0);
    for (int i = 0; i < 4; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    CHECK(probe_count == 21);
    puts("tiny-thread-stack ok");
    return 0;
}
