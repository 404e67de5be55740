/* Serves one request of its own, twice, and delays it as argv[1] says. The first time teaches the
 * recorder every stack. */
#define _GNU_SOURCE
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { DELAY_NS = 30000000 };

static int ends[2];
static atomic_bool is_spinning, is_over;

static long now_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

__attribute__((noinline)) void compute(void)
{
    for (const long end = now_ns(CLOCK_THREAD_CPUTIME_ID) + DELAY_NS;
         now_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (volatile int i = 0; i < 1000000; i++)
            continue;
}

static void *spin(void *unused)
{
    while (!is_over)
        is_spinning = true;
    return unused;
}

/* Yields until other threads have had the processor for the whole delay. */
static void give_way(void)
{
    /* After a long call, the recorder no longer counts that the read before it may have blocked. */
    usleep(1000);
    const long before = now_ns(CLOCK_MONOTONIC) - now_ns(CLOCK_THREAD_CPUTIME_ID);
    while (now_ns(CLOCK_MONOTONIC) - now_ns(CLOCK_THREAD_CPUTIME_ID) < before + DELAY_NS)
        sched_yield();
}

static void pin_beside_spinner(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert(sched_setaffinity(0, sizeof one, &one) == 0);
    pthread_t spinner;
    pthread_create(&spinner, NULL, spin, NULL);
    while (!is_spinning)
        sched_yield();
}

__attribute__((noinline)) void serve(const char *delay)
{
    const struct timespec time = {.tv_nsec = DELAY_NS};
    char byte;
    assert(read(ends[1], &byte, 1) == 1);
    if (strcmp(delay, "sleep") == 0)
        nanosleep(&time, NULL);
    else if (strcmp(delay, "hidden") == 0)
        syscall(SYS_nanosleep, &time, NULL);
    else if (strcmp(delay, "compute") == 0)
        compute();
    else
        give_way();
    assert(write(ends[1], &byte, 1) == 1);
}

static void *ask(void *unused)
{
    char byte = 'x';
    for (int turn = 0; turn < 2; turn++)
        assert(write(ends[0], &byte, 1) == 1 && read(ends[0], &byte, 1) == 1);
    is_over = true;
    return unused;
}

int main(int count, char **arguments)
{
    assert(count == 2 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    if (strcmp(arguments[1], "yield") == 0)
        pin_beside_spinner();
    pthread_t client;
    pthread_create(&client, NULL, ask, NULL);
    for (volatile int turn = 0; turn < 2; turn++)
        serve(arguments[1]);
    return pthread_join(client, NULL);
}
