// usage: ticker HOW
//
// A thread ticks under a lock, starts four workers, and ticks on. They print their order under that
// lock. With any HOW but "usual" it does otherwise: it ticks "early" from another place, makes an
// "extra" tick at the end, or is "stuck" until the workers are done.
#include "jitter.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { WORKERS = 4, ROUNDS = 20 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int done, has_ticked, is_stuck;

static void *work(void *letter)
{
    for (int i = 0; i < ROUNDS; i++) {
        jitter();
        while (i == ROUNDS / 2 && !has_ticked && !is_stuck)
            usleep(100);
        pthread_mutex_lock(&lock);
        putchar((int)(long)letter);
        pthread_mutex_unlock(&lock);
    }
    done++;
    return NULL;
}

__attribute__((noinline)) static void tick(void)
{
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
}

static void *keep_time(void *how)
{
    pthread_t workers[WORKERS];
    if (strcmp(how, "early") == 0 && pthread_mutex_trylock(&lock) == 0)
        pthread_mutex_unlock(&lock);
    is_stuck = strcmp(how, "stuck") == 0;
    tick();
    for (long i = 0; i < WORKERS; i++)
        pthread_create(&workers[i], NULL, work, (void *)('a' + i));
    while (is_stuck && done < WORKERS)
        usleep(1000);
    for (int i = 0; i < ROUNDS + (strcmp(how, "extra") == 0); i++, has_ticked = 1)
        tick();
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t ticker;
    pthread_create(&ticker, NULL, keep_time, argv[argc - 1]);
    return pthread_join(ticker, NULL);
}
