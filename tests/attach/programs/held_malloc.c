// A preloaded malloc. Its first call with signals blocked, which is Heddle's, changes errno and
// waits for a byte of input.
// build: gcc -O2 -g -shared -fPIC $SRC -o $OUT
#include <errno.h>
#include <signal.h>
#include <unistd.h>

void *__libc_malloc(size_t bytes);

void *malloc(size_t bytes)
{
    static int calls;
    sigset_t mask;
    sigprocmask(SIG_SETMASK, NULL, &mask);
    if (sigismember(&mask, SIGTERM) && calls++ == 0) {
        errno = ENOENT;
        if (write(1, "in malloc\n", 10) != 10 || read(0, &(char){0}, 1) != 1)
            _exit(1);
    }
    return __libc_malloc(bytes);
}
