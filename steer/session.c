#include "steer/session.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NS_PER_SECOND = 1000000000 };

Plan *plan;

extern void *__libc_stack_end;

/* A preinit function may take a lock before libc has set `environ`. The array follows argv. */
static const char *find_path(void)
{
    static const char prefix[] = STEERING_VARIABLE "=";
    long *start = __libc_stack_end;
    for (char **entry = environ ?: (char **)(start + 1 + start[0] + 1); *entry; entry++)
        if (strncmp(*entry, prefix, strlen(prefix)) == 0)
            return *entry + strlen(prefix);
    return NULL;
}

void session_open(void)
{
    const char *path = find_path();
    const int fd = path ? (int)real_syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    struct stat status;
    const size_t bytes = fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
    Plan *mapped = bytes < sizeof *mapped
                       ? MAP_FAILED
                       : (Plan *)real_syscall(SYS_mmap, NULL, bytes, (long)(PROT_READ | PROT_WRITE),
                                              (long)MAP_SHARED, (long)fd, 0L);
    real_syscall(SYS_close, fd);
    if (mapped != MAP_FAILED && mapped->magic == STEERING_MAGIC && mapped->bytes == bytes)
        plan = mapped;
}

uint64_t session_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* It is no cancellation point, and keeps errno. */
static void sleep_on(_Atomic uint32_t *word, uint32_t seen, uint32_t bits, uint64_t ns)
{
    const int saved = errno;
    const uint64_t end = session_now_ns() + ns;
    const struct timespec deadline = {(time_t)(end / NS_PER_SECOND), (long)(end % NS_PER_SECOND)};
    real_syscall(SYS_futex, word, FUTEX_WAIT_BITSET, seen, &deadline, NULL, bits);
    if (__atomic_load_n(&plan->supervisor.__data.__lock, __ATOMIC_RELAXED) & FUTEX_OWNER_DIED)
        plan->is_free = true;
    errno = saved;
}

void session_nap(uint64_t ns)
{
    _Atomic uint32_t unwoken = 0;
    sleep_on(&unwoken, 0, FUTEX_BITSET_MATCH_ANY, ns < NAP_NS ? ns : NAP_NS);
}

void session_sleep_on(_Atomic uint32_t *word, uint32_t seen, uint32_t bits)
{
    sleep_on(word, seen, bits, NAP_NS);
}

void session_wake(_Atomic uint32_t *word, uint32_t bits)
{
    real_syscall(SYS_futex, word, FUTEX_WAKE_BITSET, INT_MAX, NULL, NULL, bits);
}
