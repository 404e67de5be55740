// lock_graphs SHAPE N: four threads, one after another, make about N acquisitions of N/4 locks.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 4, DENSE_LOCKS = 300, WINDOW = 1000 };

static pthread_mutex_t *locks;
static long count;

static void take_pair(long outer, long inner)
{
    if (outer == inner)
        return;
    pthread_mutex_lock(&locks[outer]);
    pthread_mutex_lock(&locks[inner]);
    pthread_mutex_unlock(&locks[inner]);
    pthread_mutex_unlock(&locks[outer]);
}

static void *run(void *shape)
{
    const long window = strcmp(shape, "all-held") == 0 ? count
                        : strcmp(shape, "window") == 0 ? WINDOW
                                                       : 0;
    for (long i = 0; window && i < count + window; i++) {
        if (i < count)
            pthread_mutex_lock(&locks[i]);
        if (i >= window)
            pthread_mutex_unlock(&locks[i - window]);
    }
    const long range = strcmp(shape, "dense") == 0 ? DENSE_LOCKS : count;
    const int is_ordered = strcmp(shape, "ordered") == 0;
    for (long i = 0; !window && i < count / 2; i++) {
        const long a = random() % range, b = random() % range;
        take_pair(is_ordered && b < a ? b : a, is_ordered && b < a ? a : b);
    }
    if (window)
        take_pair(count - 1, 0);
    return NULL;
}

int main(int argc, char **argv)
{
    count = argc == 3 ? atol(argv[2]) / THREADS : 0;
    locks = calloc(count, sizeof *locks);
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, run, argv[1]);
        pthread_join(thread, NULL);
    }
}
