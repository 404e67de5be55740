// Locks from .preinit_array and from a linked library's constructor and destructor, which run
// before and after those of any preloaded library. A recording must show probe_lock once under
// each of before_libraries, library_start, main, at_exit and library_stop.
// probe_lock: 5
// build: gcc -O2 -g -pthread -DLIBRARY -fPIC -shared $SRC -o $OUT-library.so
// build: gcc -O2 -g -pthread $SRC $OUT-library.so -o $OUT -ldl
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noipa))
#define KEEP_FRAME() __asm__ volatile("" ::: "memory") // stops the call above becoming a jump
#define CHECK(x)                                               \
    do {                                                       \
        if (!(x)) {                                            \
            dprintf(1, "line %d: %s: FAILED\n", __LINE__, #x); \
            _exit(1);                                          \
        }                                                      \
    } while (0)

#ifdef LIBRARY

void probe_lock(void);
int locks_so_far(void);
int library_started;

__attribute__((constructor)) NOINLINE void library_start(void)
{
    probe_lock();
    library_started = 1;
}

__attribute__((destructor)) NOINLINE void library_stop(void)
{
    probe_lock();
    CHECK(locks_so_far() == 5);
    puts("lock-before-and-after-main ok");
}

#else

static pthread_mutex_t probe_mutex = PTHREAD_MUTEX_INITIALIZER;
static int probe_count;

NOINLINE void probe_lock(void)
{
    CHECK(pthread_mutex_lock(&probe_mutex) == 0);
    probe_count++;
    CHECK(pthread_mutex_unlock(&probe_mutex) == 0);
}

extern int library_started;

int locks_so_far(void)
{
    return probe_count;
}

NOINLINE void before_libraries(void)
{
    alarm(60);
    probe_lock();
    KEEP_FRAME();
}

__attribute__((section(".preinit_array"),
               used)) static void (*const preinit)(void) = before_libraries;

NOINLINE void at_exit(void)
{
    probe_lock();
    KEEP_FRAME();
}

int main(void)
{
    CHECK(library_started && probe_count == 2);
    CHECK(atexit(at_exit) == 0);
    probe_lock();
    return 0;
}

#endif
