// usage: ledger WORK
//
// Four threads each do WORK rounds of hashing between their entries in one of four ledgers. Prints
// a digest of the ledgers, which depends on the order of the entries.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 4, LEDGERS = 4, ROUNDS_IN_ALL = 100 * 1000 * 1000 };

static struct {
    pthread_mutex_t lock;
    uint64_t digest;
} ledgers[LEDGERS];
static long work;

static void *enter(void *seed)
{
    uint64_t value = (uint64_t)seed;
    for (long done = 0; done < ROUNDS_IN_ALL; done += work) {
        for (long i = 0; i < work; i++)
            value = (value ^ value >> 29) * 0xbf58476d1ce4e5b9 + 1;
        const int index = value >> 40 & (LEDGERS - 1);
        pthread_mutex_lock(&ledgers[index].lock);
        ledgers[index].digest = ledgers[index].digest * 31 + value;
        pthread_mutex_unlock(&ledgers[index].lock);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    work = atol(argv[argc - 1]);
    pthread_t threads[THREADS];
    for (long i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, enter, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < LEDGERS; i++)
        printf("%lx\n", ledgers[i].digest);
    return 0;
}
