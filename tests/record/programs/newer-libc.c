// Stands in for the functions that glibc gained after 2.36. Like libc's, they call no wrapper.
// build: gcc -O2 -shared -fPIC $SRC -o $OUT
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>

static long system_call(long number, long a, long b, long c, long d)
{
    register long r10 __asm__("r10") = d;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10)
                     : "rcx", "r11", "memory");
    return number;
}

int pidfd_spawn(int *pidfd, const char *path, void *actions, void *attributes, char **argv,
                char **environment)
{
    if (system_call(SYS_access, (long)path, 0, 0, 0) != 0)
        return ENOENT;
    const long pid = system_call(SYS_fork, 0, 0, 0, 0);
    if (pid == 0) {
        system_call(SYS_execve, (long)path, (long)argv, (long)environment, 0);
        system_call(SYS_exit, 127, 0, 0, 0);
    }
    *pidfd = (int)system_call(SYS_pidfd_open, pid, 0, 0, 0);
    return 0;
}

extern __typeof__(pidfd_spawn) pidfd_spawnp __attribute__((alias("pidfd_spawn")));

int newer_openat2(long folder, long path, long how, long size) __asm__("openat2");
int newer_openat2(long folder, long path, long how, long size)
{
    const long fd = system_call(SYS_openat2, folder, path, how, size);
    return fd < 0 ? (errno = (int)-fd, -1) : (int)fd;
}
