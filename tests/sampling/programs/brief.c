/* Does half of its work in main, and half in threads that run one after another.
 * Usage: brief THREADS MICROSECONDS_EACH */
#include "busy.h"

#include <pthread.h>
#include <stdlib.h>

static FRAME void *serve(void *us)
{
    burn((long)us);
    return NULL;
}

static FRAME void prepare(long us)
{
    burn(us);
    NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
    const long threads = atol(argv[1]), each_us = atol(argv[2]);
    prepare(threads * each_us);
    for (long i = 0; i < threads; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, serve, (void *)each_us);
        pthread_join(thread, NULL);
    }
}
