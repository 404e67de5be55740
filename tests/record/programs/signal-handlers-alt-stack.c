// Locks in a handler on a small sigaltstack, then lets timer signals whose handler calls send land
// in the middle of a locking loop. A recording must show 10 locks under on_request that continue
// through the signal frame to raise_request and main, 1 lock under main, and 50 sends under
// on_tick.
// probe_lock: 11
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/socket.h>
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

static char *alt_base;
static size_t alt_size;
static int pair[2];
static volatile sig_atomic_t ticks;

NOINLINE void on_request(int sig)
{
    char *here = (char *)&sig;
    probe_lock(); // safe: the signal is raised synchronously, with the mutex free
    CHECK(here > alt_base && here < alt_base + alt_size);
}

NOINLINE void raise_request(void)
{
    CHECK(raise(SIGUSR1) == 0);
}

NOINLINE void on_tick(int sig)
{
    (void)sig;
    CHECK(send(pair[0], "t", 1, 0) == 1);
    ticks++;
}

int main(void)
{
    alarm(60);
    probe_lock();
    size_t page = getpagesize();
    alt_size = getauxval(AT_MINSIGSTKSZ) + 4096;
    if (alt_size < 8192)
        alt_size = 8192;
    char *map =
        mmap(NULL, page + alt_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(map != MAP_FAILED && mprotect(map, page, PROT_NONE) == 0);
    alt_base = map + page;
    stack_t alt = {.ss_sp = alt_base, .ss_size = alt_size}, before;
    CHECK(sigaltstack(&alt, &before) == 0 && before.ss_flags == SS_DISABLE);
    struct sigaction action = {.sa_handler = on_request, .sa_flags = SA_ONSTACK};
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
    for (int i = 0; i < 10; i++)
        raise_request();

    static pthread_mutex_t busy = PTHREAD_MUTEX_INITIALIZER;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR2};
    struct itimerspec soon = {.it_value.tv_nsec = 100000};
    timer_t timer;
    signal(SIGUSR2, on_tick);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    for (int round = 0; round < 50; round++) {
        char byte;
        CHECK(timer_settime(timer, 0, &soon, NULL) == 0);
        for (int i = 0; i < 100000 && ticks == round; i++) {
            pthread_mutex_lock(&busy);
            pthread_mutex_unlock(&busy);
        }
        CHECK(recv(pair[1], &byte, 1, 0) == 1);
    }
    CHECK(ticks == 50 && probe_count == 11);
    puts("signal-handlers-alt-stack ok");
    return 0;
}
