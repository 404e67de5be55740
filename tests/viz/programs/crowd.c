/* usage: crowd HELPERS ROUNDS LOCKS SLEEP_US
 * Answers one request that is too big for a page. The reader wakes each helper in turn, and waits
 * for it, ROUNDS times over; then it takes LOCKS locks in no repeating order, and wakes the last
 * thread to reply. A helper sleeps for SLEEP_US in each turn. */
#include "waiter.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_HELPERS = 100, MUTEXES = 8 };

static int ends[2], helpers, rounds, locks, sleep_us;
static sem_t turns[MAX_HELPERS], done, ready;
static pthread_mutex_t mutexes[MUTEXES], last_mutex = PTHREAD_MUTEX_INITIALIZER;

static void *help(void *turn)
{
    for (;;) {
        sem_wait(turn);
        if (sleep_us)
            usleep(sleep_us);
        sem_post(&done);
    }
    return NULL;
}

static void *reply(void *unused)
{
    sem_wait(&ready);
    pthread_mutex_lock(&last_mutex);
    send(ends[1], "reply", 5, 0);
    pthread_mutex_unlock(&last_mutex);
    return unused;
}

static void *serve(void *unused)
{
    char bytes[8];
    recv(ends[1], bytes, sizeof bytes, 0);
    for (int i = 0; i < rounds * helpers; i++) {
        sem_post(&turns[i % helpers]);
        sem_wait(&done);
    }
    for (unsigned i = 0, seed = 1; i < (unsigned)locks; i++) {
        pthread_mutex_t *mutex = &mutexes[rand_r(&seed) % MUTEXES];
        pthread_mutex_lock(mutex);
        pthread_mutex_unlock(mutex);
    }
    sem_post(&ready);
    return unused;
}

int main(int count, char **words)
{
    if (count != 5 || socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
        return 1;
    helpers = atoi(words[1]), rounds = atoi(words[2]), locks = atoi(words[3]);
    sleep_us = atoi(words[4]);
    pthread_t thread;
    for (int i = 0; i < helpers; i++) {
        sem_init(&turns[i], 0, 0);
        pthread_create(&thread, NULL, help, &turns[i]);
    }
    sem_init(&done, 0, 0);
    sem_init(&ready, 0, 0);
    pthread_create(&thread, NULL, serve, NULL);
    pthread_create(&thread, NULL, reply, NULL);
    for (int i = 0; i < helpers; i++)
        await_waiter(&turns[i]);
    await_waiter(&ready);
    char bytes[8];
    send(ends[0], "ask", 3, 0);
    recv(ends[0], bytes, sizeof bytes, 0);
    return pthread_join(thread, NULL);
}
