// Waits on a CLOCK_MONOTONIC condition variable: once to the deadline, once until signalled.
// A recording must show both waits under main, the first lasting at least 100 ms.
// probe_lock: 3
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>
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

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed;
static int ready;

static struct timespec after_ms(long ms)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    t.tv_nsec += ms * 1000000;
    t.tv_sec += t.tv_nsec / 1000000000;
    t.tv_nsec %= 1000000000;
    return t;
}

static void *announce(void *arg)
{
    probe_lock();
    pthread_mutex_lock(&gate);
    ready = 1;
    CHECK(pthread_cond_signal(&changed) == 0);
    pthread_mutex_unlock(&gate);
    return arg;
}

int main(void)
{
    alarm(60);
    pthread_condattr_t attr;
    pthread_condattr_init(&attr);
    CHECK(pthread_condattr_setclock(&attr, CLOCK_MONOTONIC) == 0);
    CHECK(pthread_cond_init(&changed, &attr) == 0);
    probe_lock();

    pthread_mutex_lock(&gate);
    struct timespec limit = after_ms(120);
    int rc = 0;
    for (int i = 0; i < 100 && rc == 0; i++)
        rc = pthread_cond_timedwait(&changed, &gate, &limit);
    struct timespec now = after_ms(0);
    CHECK(rc == ETIMEDOUT);
    CHECK(now.tv_sec > limit.tv_sec ||
          (now.tv_sec == limit.tv_sec && now.tv_nsec >= limit.tv_nsec));

    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, announce, NULL) == 0);
    limit = after_ms(10000);
    while (!ready)
        CHECK(pthread_cond_timedwait(&changed, &gate, &limit) == 0);
    pthread_mutex_unlock(&gate);
    CHECK(pthread_join(thread, NULL) == 0);
    CHECK(pthread_cond_destroy(&changed) == 0);
    probe_lock();
    CHECK(probe_count == 3);
    puts("cond-timedwait-monotonic ok");
    return 0;
}
