// Forks 20 times while two threads are busy locking mutexes of their own; each child locks too.
// A recording must show 2000 locks per busy thread, 20 in the main thread and 5 in each child
// under the child's own pid, with nothing from the parent repeated in a child.
// probe_lock: 4120
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noipa))
#define CHECK(x)                                               \
    do {                                                       \
        if (!(x)) {                                            \
            dprintf(1, "line %d: %s: FAILED\n", __LINE__, #x); \
            _exit(1);                                          \
        }                                                      \
    } while (0)

static __thread pthread_mutex_t probe_mutex = PTHREAD_MUTEX_INITIALIZER;
static __thread int probe_count;

NOINLINE void probe_lock(void)
{
    CHECK(pthread_mutex_lock(&probe_mutex) == 0);
    probe_count++;
    CHECK(pthread_mutex_unlock(&probe_mutex) == 0);
}

static sem_t go[2], started, finished;

NOINLINE void *busy(void *arg)
{
    for (int round = 0; round < 20; round++) {
        CHECK(sem_wait((sem_t *)arg) == 0);
        sem_post(&started);
        for (int i = 0; i < 100; i++)
            probe_lock();
        sem_post(&finished);
    }
    CHECK(probe_count == 2000);
    return NULL;
}

int main(void)
{
    alarm(60);
    pthread_t threads[2];
    sem_init(&started, 0, 0);
    sem_init(&finished, 0, 0);
    for (int i = 0; i < 2; i++) {
        sem_init(&go[i], 0, 0);
        CHECK(pthread_create(&threads[i], NULL, busy, &go[i]) == 0);
    }
    for (int round = 0; round < 20; round++) {
        probe_lock();
        sem_post(&go[0]);
        sem_post(&go[1]);
        CHECK(sem_wait(&started) == 0 && sem_wait(&started) == 0);
        pid_t child = fork();
        CHECK(child >= 0);
        if (child == 0) {
            alarm(60);
            for (int i = 0; i < 5; i++)
                probe_lock();
            _exit(probe_count == round + 6 ? 0 : 1);
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
        CHECK(sem_wait(&finished) == 0 && sem_wait(&finished) == 0);
    }
    for (int i = 0; i < 2; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    puts("fork-while-threads-lock ok");
    return 0;
}
