// Preloaded, it stands in for a limit on processes, which would not hold for root.
// build: gcc -shared -fPIC $SRC -o $OUT
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
                   void *argument)
{
    return EAGAIN;
}

#ifdef NO_FORK
pid_t fork(void)
{
    errno = EAGAIN;
    return -1;
}
#endif
