// Preloaded into heddle, gives it a disk that is full once a file has 1,000,000 bytes.
// build: gcc -O2 -shared -fPIC $SRC -o $OUT
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { DISK_BYTES = 1000000 };

ssize_t write(int fd, const void *bytes, size_t size)
{
    const off_t at = lseek(fd, 0, SEEK_CUR);
    if (at >= DISK_BYTES) {
        errno = ENOSPC;
        return -1;
    }
    if (at > 0 && at + size > DISK_BYTES)
        size = DISK_BYTES - at;
    return syscall(SYS_write, fd, bytes, size);
}
