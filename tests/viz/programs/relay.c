/* usage: relay LOCKS
 * A child sends five requests of 3 bytes. The main thread reads each and queues it for a worker.
 * That takes inner_lock 7 times under outer_lock, then LOCKS other locks, and replies 5 bytes. */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noipa, optimize("no-optimize-sibling-calls"))) static

enum { REQUESTS = 5, ROUNDS = 7, MAX_LOCKS = 500 };

static pthread_mutex_t outer_lock, inner_lock, other_locks[MAX_LOCKS];
static sem_t queue;
static int ends[2], lock_count;

APART void touch(pthread_mutex_t *lock)
{
    pthread_mutex_lock(lock);
    pthread_mutex_unlock(lock);
}

APART void compute(void)
{
    pthread_mutex_lock(&outer_lock);
    for (volatile int i = 0; i < ROUNDS; i++)
        touch(&inner_lock);
    pthread_mutex_unlock(&outer_lock);
    for (int i = 0; i < lock_count; i++)
        touch(&other_locks[i]);
}

APART void reply(void)
{
    send(ends[0], "world", 5, 0);
}

APART void *work(void *unused)
{
    for (volatile int i = 0; i < REQUESTS; i++) {
        sem_wait(&queue);
        compute();
        reply();
    }
    return unused;
}

int main(int argc, char **argv)
{
    char bytes[8];
    lock_count = argc > 1 ? atoi(argv[1]) : 0;
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    if (fork() == 0) {
        for (volatile int i = 0; i < REQUESTS; i++) {
            send(ends[1], "hi!", 3, 0);
            recv(ends[1], bytes, sizeof bytes, 0);
        }
        return 0;
    }
    pthread_t worker;
    sem_init(&queue, 0, 0);
    pthread_create(&worker, NULL, work, NULL);
    for (volatile int i = 0; i < REQUESTS; i++) {
        recv(ends[0], bytes, sizeof bytes, 0);
        sem_post(&queue);
    }
    pthread_join(worker, NULL);
    return wait(NULL) < 0;
}
