// build: gcc -O2 -g -shared -fPIC $SRC -o $OUT
// From one SIGUSR1 to the next, it makes a system call that no loader needs.
#include <signal.h>
#include <stddef.h>
#include <sys/sysinfo.h>

void *__libc_malloc(size_t bytes);

static volatile sig_atomic_t is_odd;

static void turn_odd(int number)
{
    is_odd = is_odd ? 0 : number;
}

__attribute__((constructor)) static void start(void)
{
    signal(SIGUSR1, turn_odd);
}

void *malloc(size_t bytes)
{
    if (is_odd)
        sysinfo(&(struct sysinfo){0});
    return __libc_malloc(bytes);
}
