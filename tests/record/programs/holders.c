// Two threads race for each of many mutexes, after one has used it alone. For each mutex it prints
// its address, and the ids of the threads that held it, in order.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { MUTEXES = 100, HOLDS = 30, ALONE = 4, SPINS = 20000 };

static struct {
    pthread_mutex_t mutex;
    atomic_int arrived;
    int count;
    pid_t holders[2 * HOLDS + ALONE];
} locks[MUTEXES];

static void hold(int index, pid_t tid, int times)
{
    for (int i = 0; i < times; i++) {
        if (i % 2 || pthread_mutex_trylock(&locks[index].mutex) != 0)
            pthread_mutex_lock(&locks[index].mutex);
        locks[index].holders[locks[index].count++] = tid;
        pthread_mutex_unlock(&locks[index].mutex);
    }
}

static void *race(void *is_first)
{
    const pid_t tid = gettid();
    for (int index = 0; index < MUTEXES; index++) {
        hold(index, tid, is_first ? ALONE : 0);
        locks[index].arrived++;
        for (int spin = 0; locks[index].arrived < 2; spin++)
            if (spin > SPINS)
                sched_yield();
        hold(index, tid, HOLDS);
    }
    return NULL;
}

int main(void)
{
    pthread_t second;
    pthread_create(&second, NULL, race, NULL);
    race(locks);
    pthread_join(second, NULL);
    for (int index = 0; index < MUTEXES; index++) {
        printf("%lu", (unsigned long)&locks[index].mutex);
        for (int i = 0; i < locks[index].count; i++)
            printf(" %d", locks[index].holders[i]);
        puts("");
    }
}
