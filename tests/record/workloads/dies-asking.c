// Built twice. The program loads the library, waits for a line, and is killed while it waits to
// learn the library's frames.
// build: gcc -O2 -shared -fPIC -DLIBRARY $SRC -o $OUT.so
// build: gcc -O2 $SRC -o $OUT
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

#ifdef LIBRARY
int lock(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    return pthread_mutex_lock(&mutex) != 0;
}
#else
int main(int argc, char **argv)
{
    int (*lock)(void) = dlsym(dlopen(argv[argc - 1], RTLD_NOW), "lock");
    puts("ready");
    fflush(stdout);
    getchar();
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGKILL}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 100000000}, NULL);
    return lock();
}
#endif
