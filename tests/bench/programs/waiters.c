// Threads that all wait for one mutex, and then take it in turn.
// usage: waiters THREADS
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { STACK_BYTES = 1 << 16 };

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static atomic_long arrived;

static void *wait_at_gate(void *unused)
{
    arrived++;
    pthread_mutex_lock(&gate);
    pthread_mutex_unlock(&gate);
    return unused;
}

int main(int argc, char **argv)
{
    const long count = argc > 1 ? atol(argv[1]) : 1;
    pthread_t *threads = calloc((size_t)count, sizeof *threads);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_mutex_lock(&gate);
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], &attributes, wait_at_gate, NULL) != 0)
            return 1;
    while (arrived < count)
        usleep(1000);
    pthread_mutex_unlock(&gate);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
    return 0;
}
