// usage: interleave [KIND...]
//
// For each kind of object, or for all, prints the order in which four workers got through it.
#define _GNU_SOURCE
#include "jitter.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <threads.h>

enum { WORKERS = 4, ROUNDS = 12 };

static struct {
    pthread_mutex_t mutex;
    char text[4096];
    size_t length;
} * shared;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_spinlock_t spin;
static sem_t semaphore;
static mtx_t c11_mutex;
static cnd_t c11_changed;
static int tokens, listener;
static unsigned long seen[WORKERS]; /* what each worker saw for itself */

static void append(long worker)
{
    shared->text[shared->length++] = (char)('a' + worker);
}

static void see(long worker, unsigned long value)
{
    seen[worker] = seen[worker] * 31 + value;
}

static struct timespec soon(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    time.tv_nsec += 60000;
    time.tv_sec += time.tv_nsec / 1000000000;
    time.tv_nsec %= 1000000000;
    return time;
}

static void by_mutex(long worker)
{
    pthread_mutex_lock(&shared->mutex);
    append(worker);
    pthread_mutex_unlock(&shared->mutex);
}

static void by_rwlock(long worker)
{
    pthread_rwlock_rdlock(&rwlock);
    see(worker, shared->length);
    jitter();
    pthread_rwlock_unlock(&rwlock);
    pthread_rwlock_wrlock(&rwlock);
    append(worker);
    pthread_rwlock_unlock(&rwlock);
}

static void by_spin(long worker)
{
    pthread_spin_lock(&spin);
    append(worker);
    pthread_spin_unlock(&spin);
}

static void by_semaphore(long worker)
{
    const struct timespec deadline = soon();
    if (sem_trywait(&semaphore) != 0) {
        see(worker, errno);
        if (sem_timedwait(&semaphore, &deadline) != 0) {
            see(worker, errno);
            sem_wait(&semaphore);
        }
    }
    append(worker);
    jitter();
    sem_post(&semaphore);
}

static void by_trying(long worker)
{
    const struct timespec deadline = soon();
    const int result =
        worker % 2 ? pthread_mutex_trylock(&mutex) : pthread_mutex_timedlock(&mutex, &deadline);
    see(worker, result);
    if (result != 0)
        return;
    append(worker);
    jitter();
    pthread_mutex_unlock(&mutex);
}

/* One worker gives tokens, and the others take them. */
static void by_condition(long worker)
{
    pthread_mutex_lock(&mutex);
    const struct timespec deadline = soon();
    if (worker == 1 && !tokens)
        see(worker, pthread_cond_timedwait(&changed, &mutex, &deadline));
    for (; worker > 0 && !tokens; append(worker))
        pthread_cond_wait(&changed, &mutex);
    tokens += worker > 0 ? -1 : WORKERS - 1;
    append(worker);
    pthread_mutex_unlock(&mutex);
    for (int i = 1; worker == 0 && i < WORKERS; i++)
        pthread_cond_signal(&changed);
}

static void by_c11(long worker)
{
    if (mtx_trylock(&c11_mutex) == thrd_busy) {
        see(worker, 1);
        mtx_lock(&c11_mutex);
    }
    const struct timespec deadline = soon();
    see(worker, cnd_timedwait(&c11_changed, &c11_mutex, &deadline));
    append(worker);
    cnd_broadcast(&c11_changed);
    mtx_unlock(&c11_mutex);
}

static void *append_once(void *worker)
{
    jitter();
    by_mutex((long)worker);
    return NULL;
}

/* These threads begin in another order in each run. */
static void by_grandchild(long worker)
{
    pthread_t thread;
    pthread_create(&thread, NULL, append_once, (void *)worker);
    pthread_join(thread, NULL);
}

/* No call makes these locks, and their addresses are reused in another way in each run. */
static void by_passing_locks(long worker)
{
    void *padding = malloc(1 + random_below(64));
    pthread_mutex_t *own = calloc(1, sizeof *own);
    pthread_mutex_lock(own);
    by_mutex(worker);
    pthread_mutex_unlock(own);
    free(own);
    free(padding);
}

static void by_accepting(long worker)
{
    int connection;
    while ((connection = accept(listener, NULL, NULL)) < 0)
        poll(&(struct pollfd){listener, POLLIN, 0}, 1, -1);
    (void)!write(connection, &(char){(char)worker}, 1);
    close(connection);
}

static void listen_with(int flags)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    listener = socket(AF_INET, SOCK_STREAM | flags, 0);
    if (bind(listener, (void *)&address, sizeof address) != 0 || listen(listener, 8) != 0)
        abort();
}

static void connect_in_turn(void)
{
    struct sockaddr_in address;
    getsockname(listener, (void *)&address, &(socklen_t){sizeof address});
    for (int i = 0; i < WORKERS * ROUNDS; i++) {
        const int connection = socket(AF_INET, SOCK_STREAM, 0);
        char worker;
        if (connect(connection, (void *)&address, sizeof address) ||
            read(connection, &worker, 1) < 1)
            abort();
        append(worker);
        close(connection);
    }
}

static const struct Kind {
    const char *name;
    void (*round)(long worker);
    int forks, listener_flags;
} kinds[] =
    {
        {"mutex", by_mutex},
        {"rwlock", by_rwlock},
        {"spin", by_spin},
        {"semaphore", by_semaphore},
        {"try", by_trying},
        {"condition", by_condition},
        {"c11", by_c11},
        {"grandchild", by_grandchild},
        {"passing", by_passing_locks},
        {"accept", by_accepting},
        {"poll", by_accepting, .listener_flags = SOCK_NONBLOCK},
        {"fork", by_mutex, .forks = 1},
        {"prefork", by_accepting, .forks = 1},
},
  *kind;

static void *work(void *worker)
{
    for (int i = 0; i < ROUNDS; i++) {
        jitter();
        kind->round((long)worker);
    }
    return NULL;
}

static void run_kind(void)
{
    pthread_t threads[WORKERS];
    shared->length = 0;
    memset(seen, 0, sizeof seen);
    if (kind->round == by_accepting)
        listen_with(kind->listener_flags);
    for (long i = 0; i < WORKERS; i++)
        if (!kind->forks)
            pthread_create(&threads[i], NULL, work, (void *)i);
        else if (fork() == 0)
            _exit(work((void *)i) != NULL);
    if (kind->round == by_accepting)
        connect_in_turn();
    for (int i = 0; i < WORKERS; i++)
        kind->forks ? wait(NULL) : pthread_join(threads[i], NULL);
    printf("%s %.*s %lx\n", kind->name, (int)shared->length, shared->text,
           seen[0] + 3 * seen[1] + 5 * seen[2] + 7 * seen[3]);
}

int main(int argc, char **argv)
{
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&shared->mutex, &attributes);
    pthread_spin_init(&spin, PTHREAD_PROCESS_PRIVATE);
    sem_init(&semaphore, 0, 1);
    mtx_init(&c11_mutex, mtx_plain);
    cnd_init(&c11_changed);
    for (kind = kinds; kind < kinds + sizeof kinds / sizeof *kinds; kind++) {
        int is_wanted = argc == 1;
        for (int i = 1; i < argc; i++)
            is_wanted |= strcmp(argv[i], kind->name) == 0;
        if (is_wanted)
            run_kind();
    }
    return 0;
}
