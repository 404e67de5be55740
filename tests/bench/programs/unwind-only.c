// The baseline: a preload library that takes a stack with libunwind's fastest call at each lock
// and unlock, and throws it away. Any tracer built on unw_backtrace costs at least this much.
// build: gcc -O2 -fPIC -shared $SRC -o $OUT.so -lunwind -ldl
#define _GNU_SOURCE
#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <libunwind.h>
#include <pthread.h>

enum { MAX_FRAMES = 256 };

static __thread __attribute__((tls_model("initial-exec"))) int inside;

#define WRAP(name)                             \
    int name(pthread_mutex_t *mutex)           \
    {                                          \
        static int (*real)(pthread_mutex_t *); \
        if (!real)                             \
            real = dlsym(RTLD_NEXT, #name);    \
        if (!inside) {                         \
            void *frames[MAX_FRAMES];          \
            inside = 1;                        \
            unw_backtrace(frames, MAX_FRAMES); \
            inside = 0;                        \
        }                                      \
        return real(mutex);                    \
    }
WRAP(pthread_mutex_lock)
WRAP(pthread_mutex_unlock)
