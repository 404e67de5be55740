// Runs THREADS short threads, four at a time, then prints its own /proc status.
// usage: short-threads THREADS
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { AT_ONCE = 4, LOCKS = 50 };

static void *work(void *unused)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    for (int i = 0; i < LOCKS; i++) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
    }
    return unused;
}

int main(int argc, char **argv)
{
    for (long left = argc == 2 ? atol(argv[1]) : 0; left > 0; left -= AT_ONCE) {
        pthread_t threads[AT_ONCE];
        for (int i = 0; i < AT_ONCE; i++)
            if (pthread_create(&threads[i], NULL, work, NULL) != 0)
                return 1;
        for (int i = 0; i < AT_ONCE; i++)
            pthread_join(threads[i], NULL);
    }
    FILE *status = fopen("/proc/self/status", "r");
    for (int letter; (letter = getc(status)) != EOF;)
        putchar(letter);
    return 0;
}
