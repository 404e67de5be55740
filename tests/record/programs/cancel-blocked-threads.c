// Cancels threads blocked in pthread_cond_wait and recv, and one that locks 500 times with a
// cancellation pending (locking is no cancellation point). A recording must show two waits that
// never return, all 500 locks under keeps_locking, and one lock in each thread's clean_up.
// probe_lock: 503
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/socket.h>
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

static pthread_mutex_t gate = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static sem_t entered;
static int pair[2];

NOINLINE void clean_up(void *held)
{
    probe_lock();
    if (held)
        CHECK(pthread_mutex_unlock(held) == 0);
}

NOINLINE void *waits_on_cond(void *arg)
{
    pthread_mutex_lock(&gate);
    pthread_cleanup_push(clean_up, &gate);
    sem_post(&entered);
    for (int i = 0; i < 100; i++)
        pthread_cond_wait(&never, &gate);
    pthread_cleanup_pop(0);
    return arg;
}

NOINLINE void *waits_on_socket(void *arg)
{
    char byte;
    pthread_cleanup_push(clean_up, NULL);
    sem_post(&entered);
    recv(pair[0], &byte, 1, 0);
    pthread_cleanup_pop(0);
    return arg;
}

NOINLINE void *keeps_locking(void *arg)
{
    pthread_cleanup_push(clean_up, NULL);
    sem_post(&entered);
    pthread_cancel(pthread_self());
    for (int i = 0; i < 500; i++)
        probe_lock();
    pthread_testcancel();
    pthread_cleanup_pop(0);
    return arg;
}

int main(void)
{
    alarm(60);
    void *(*bodies[])(void *) = {waits_on_cond, waits_on_socket, keeps_locking};
    sem_init(&entered, 0, 0);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    for (int i = 0; i < 3; i++) {
        pthread_t thread;
        void *result;
        CHECK(pthread_create(&thread, NULL, bodies[i], NULL) == 0);
        CHECK(sem_wait(&entered) == 0);
        if (bodies[i] != keeps_locking) {
            usleep(50000);
            CHECK(pthread_cancel(thread) == 0);
        }
        CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
    }
    CHECK(probe_count == 503);
    puts("cancel-blocked-threads ok");
    return 0;
}
