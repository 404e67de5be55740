// A user's own LD_PRELOAD: it wraps a boundary, and reports how often that was called.
// build: gcc -O2 -g -shared -fPIC $SRC -o $OUT
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static _Atomic long calls;

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    static int (*next)(pthread_mutex_t *);
    if (!next)
        next = dlsym(RTLD_NEXT, "pthread_mutex_unlock");
    calls++;
    return next(mutex);
}

__attribute__((destructor)) static void report(void)
{
    if (calls)
        printf("own preload saw %ld\n", calls);
}
