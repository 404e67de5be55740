// Uses locks in ways whose counts, and least times, are known.
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa)) static

enum { NAP_US = 30000 };

pthread_mutex_t counted, fought, tried, waited_with;
pthread_rwlock_t table;
static pthread_cond_t never;

APART void count_often(int times)
{
    while (times-- > 0) {
        pthread_mutex_lock(&counted);
        pthread_mutex_unlock(&counted);
    }
}

APART void count_once(void)
{
    pthread_mutex_lock(&counted);
    pthread_mutex_unlock(&counted);
    __asm__ volatile("");
}

static struct timespec after_a_nap(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const long ns = now.tv_nsec + NAP_US * 1000;
    return (struct timespec){now.tv_sec + ns / 1000000000, ns % 1000000000};
}

APART void *rival(void *unused)
{
    count_often(200);
    pthread_rwlock_rdlock(&table);
    pthread_rwlock_unlock(&table);
    const struct timespec deadline = after_a_nap();
    if (!pthread_mutex_trylock(&tried) || !pthread_mutex_timedlock(&tried, &deadline))
        abort();
    pthread_mutex_lock(&fought);
    pthread_mutex_unlock(&fought);
    return unused;
}

int main(void)
{
    count_often(100);
    count_once();
    pthread_mutex_lock(&fought);
    pthread_mutex_lock(&tried);
    pthread_rwlock_rdlock(&table);
    usleep(NAP_US);
    pthread_t thread;
    pthread_create(&thread, NULL, rival, NULL);
    /* glibc's mutex is 2 once it has a waiter. */
    while (__atomic_load_n(&fought.__data.__lock, __ATOMIC_RELAXED) != 2)
        usleep(1000);
    usleep(2 * NAP_US);
    pthread_mutex_unlock(&fought);
    pthread_join(thread, NULL);
    pthread_mutex_unlock(&tried);
    pthread_rwlock_unlock(&table);

    pthread_mutex_lock(&waited_with);
    const struct timespec deadline = after_a_nap();
    pthread_cond_timedwait(&never, &waited_with, &deadline);
    pthread_mutex_unlock(&waited_with);
}
