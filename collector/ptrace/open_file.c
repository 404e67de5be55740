#include "collector/ptrace/open_file.h"

#include "collector/os/procfs.h"

#include <fcntl.h>
#include <linux/major.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <termios.h>

int file_copy(const Target *target, int fd)
{
    /* PIDFD_THREAD, of Linux 6.9, still works when the first thread has exited. */
    enum { OF_THREAD = O_EXCL };
    int owner = pidfd_open(target->tid, OF_THREAD);
    if (owner < 0)
        owner = pidfd_open(target->pid, 0);
    const int copy = owner < 0 ? -1 : pidfd_getfd(owner, fd, 0);
    if (owner >= 0)
        close(owner);
    return copy;
}

static int socket_option(int copy, int name)
{
    int value = 0;
    getsockopt(copy, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

static void inspect_socket(OpenFile *file, int copy, bool for_sending)
{
    struct timeval timeout = {0};
    getsockopt(copy, SOL_SOCKET, for_sending ? SO_SNDTIMEO : SO_RCVTIMEO, &timeout,
               &(socklen_t){sizeof timeout});
    file->kind = socket_option(copy, SO_TYPE) == SOCK_STREAM ? FILE_STREAM : FILE_DATAGRAM;
    file->is_unix = socket_option(copy, SO_DOMAIN) == AF_UNIX;
    file->timeout_us = MIN(timeout.tv_sec, INT32_MAX) * G_USEC_PER_SEC + timeout.tv_usec;
    file->low_water = (uint64_t)socket_option(copy, SO_RCVLOWAT);
}

uint64_t file_bytes_in_pipe(const Target *target, const OpenFile *file)
{
    const int copy = file_copy(target, file->fd);
    int bytes = 0;
    ioctl(copy, FIONREAD, &bytes);
    close(copy);
    return (uint64_t)bytes;
}

static void inspect_terminal(OpenFile *file, int copy, bool for_sending)
{
    /* The kernel's read returns once its own buffer is full, whatever VMIN says. */
    enum { READ_BUFFER_BYTES = 64, VTIME_UNIT_US = 100000 };
    struct termios modes;
    if (tcgetattr(copy, &modes) != 0)
        return;
    file->kind = FILE_TERMINAL;
    /* The modes that a pseudoterminal's master shows are those of its other end. */
    if (for_sending || modes.c_lflag & ICANON || ioctl(copy, TIOCGPTN, &(unsigned){0}) == 0)
        return;
    file->low_water = MIN(modes.c_cc[VMIN], READ_BUFFER_BYTES);
    file->timeout_us = (int64_t)modes.c_cc[VTIME] * VTIME_UNIT_US;
}

static bool is_generator(dev_t device)
{
    enum { ZERO = 5, FULL = 7, URANDOM = 9 };
    return major(device) == MEM_MAJOR &&
           (minor(device) == ZERO || (minor(device) >= FULL && minor(device) <= URANDOM));
}

OpenFile file_inspect(const Target *target, int fd, bool for_sending)
{
    OpenFile file = {.fd = fd};
    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", target->tid, fd);
    g_autofree char *info = procfs_read("%d/fdinfo/%d", target->tid, fd);
    const char *flags = info ? strstr(info, "\nflags:") : NULL;
    struct stat status;
    if (!flags || stat(path, &status) != 0)
        return file;
    file.blocks = !(g_ascii_strtoull(flags + strlen("\nflags:"), NULL, 8) & O_NONBLOCK);
    if (S_ISREG(status.st_mode)) {
        file.kind = FILE_REGULAR;
        file.size = (uint64_t)status.st_size;
        file.offset = g_ascii_strtoull(info + strlen("pos:"), NULL, 10);
        return file;
    }
    if (S_ISCHR(status.st_mode) && is_generator(status.st_rdev)) {
        file.kind = FILE_GENERATOR;
        return file;
    }
    const int copy = file_copy(target, fd);
    if (S_ISFIFO(status.st_mode))
        file.kind = FILE_PIPE;
    else if (S_ISSOCK(status.st_mode) && copy >= 0)
        inspect_socket(&file, copy, for_sending);
    else if (S_ISCHR(status.st_mode))
        inspect_terminal(&file, copy, for_sending);
    close(copy);
    return file;
}

bool file_is_socket(const OpenFile *file)
{
    return file->kind == FILE_STREAM || file->kind == FILE_DATAGRAM;
}

void file_clear_error(const Target *target, const OpenFile *file)
{
    const int copy = file_copy(target, file->fd);
    socket_option(copy, SO_ERROR);
    close(copy);
}
