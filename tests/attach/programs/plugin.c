// Loaded by dlopen, it locks. Preloaded, it says so whenever pthread_mutex_unlock is called.
// build: gcc -O2 -g -shared -fPIC $SRC -o $OUT -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

void plugin_lock(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
}

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    int (*next)(pthread_mutex_t *) = dlsym(RTLD_NEXT, "pthread_mutex_unlock");
    dprintf(1, "interposed ");
    return next(mutex);
}
