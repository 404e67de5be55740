// Preloaded, it refuses what NFS does, and says so: files without a name, the exchange of two
// names, and an exclusive lock on a file that is open only for reading.
// build: gcc -O2 -shared -fPIC -D_GNU_SOURCE $SRC -o $OUT
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

static int refuse(const char *what, int cause)
{
    dprintf(STDERR_FILENO, "refused %s\n", what);
    errno = cause;
    return -1;
}

int open(const char *path, int flags, ...)
{
    if ((flags & O_TMPFILE) == O_TMPFILE)
        return refuse("O_TMPFILE", EOPNOTSUPP);
    va_list rest;
    va_start(rest, flags);
    const mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return openat(AT_FDCWD, path, flags, mode);
}

int renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned flags)
{
    return flags ? refuse("renameat2", EINVAL) : renameat(from_folder, from, to_folder, to);
}

int flock(int fd, int operation)
{
    if (operation & LOCK_EX && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
        return refuse("LOCK_EX", EBADF);
    return (int)syscall(SYS_flock, fd, operation);
}
