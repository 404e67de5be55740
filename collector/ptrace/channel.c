#include "collector/ptrace/channel.h"

#include "collector/os/procfs.h"

#include <fcntl.h>
#include <linux/major.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <termios.h>

/* Returns our own descriptor for the same open file, or -1. */
static int copy_descriptor(const Target *target, int fd)
{
    /* PIDFD_THREAD, of Linux 6.9, still works when the first thread has exited. */
    enum { OF_THREAD = O_EXCL };
    int owner = pidfd_open(target->tid, OF_THREAD);
    if (owner < 0)
        owner = pidfd_open(target->pid, 0);
    const int copy = pidfd_getfd(owner, fd, 0);
    close(owner);
    return copy;
}

static int socket_option(int copy, int name)
{
    int value = 0;
    getsockopt(copy, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

static void inspect_socket(Channel *channel, int copy, bool for_sending)
{
    struct timeval timeout = {0};
    getsockopt(copy, SOL_SOCKET, for_sending ? SO_SNDTIMEO : SO_RCVTIMEO, &timeout,
               &(socklen_t){sizeof timeout});
    channel->kind = socket_option(copy, SO_TYPE) == SOCK_STREAM ? CHANNEL_STREAM : CHANNEL_DATAGRAM;
    channel->is_unix = socket_option(copy, SO_DOMAIN) == AF_UNIX;
    channel->timeout_us = MIN(timeout.tv_sec, INT32_MAX) * G_USEC_PER_SEC + timeout.tv_usec;
    channel->least_read = (uint64_t)socket_option(copy, SO_RCVLOWAT);
}

static void inspect_pipe(Channel *channel, int copy)
{
    int bytes = 0;
    ioctl(copy, FIONREAD, &bytes);
    channel->kind = CHANNEL_PIPE;
    channel->size = (uint64_t)bytes;
}

static void inspect_terminal(Channel *channel, int copy, bool for_sending)
{
    /* The kernel's read returns once its own buffer is full, whatever VMIN says. */
    enum { READ_BUFFER_BYTES = 64, VTIME_UNIT_US = 100000 };
    struct termios modes;
    if (tcgetattr(copy, &modes) != 0)
        return;
    channel->kind = CHANNEL_TERMINAL;
    /* The modes that a pseudoterminal's master shows are those of its other end. */
    if (for_sending || modes.c_lflag & ICANON || ioctl(copy, TIOCGPTN, &(unsigned){0}) == 0)
        return;
    channel->least_read = MIN(modes.c_cc[VMIN], READ_BUFFER_BYTES);
    channel->timeout_us = (int64_t)modes.c_cc[VTIME] * VTIME_UNIT_US;
}

static bool is_generator(dev_t device)
{
    enum { ZERO = 5, FULL = 7, URANDOM = 9 };
    return major(device) == MEM_MAJOR &&
           (minor(device) == ZERO || (minor(device) >= FULL && minor(device) <= URANDOM));
}

Channel channel_inspect(const Target *target, int fd, bool for_sending)
{
    Channel channel = {.fd = fd};
    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", target->tid, fd);
    g_autofree char *info = procfs_read("%d/fdinfo/%d", target->tid, fd);
    const char *flags = info ? strstr(info, "\nflags:") : NULL;
    struct stat file;
    if (!flags || stat(path, &file) != 0)
        return channel;
    channel.blocks = !(g_ascii_strtoull(flags + strlen("\nflags:"), NULL, 8) & O_NONBLOCK);
    if (S_ISREG(file.st_mode)) {
        channel.kind = CHANNEL_FILE;
        channel.size = (uint64_t)file.st_size;
        channel.offset = g_ascii_strtoull(info + strlen("pos:"), NULL, 10);
        return channel;
    }
    if (S_ISCHR(file.st_mode) && is_generator(file.st_rdev)) {
        channel.kind = CHANNEL_GENERATOR;
        return channel;
    }
    const int copy = copy_descriptor(target, fd);
    if (S_ISFIFO(file.st_mode))
        inspect_pipe(&channel, copy);
    else if (S_ISSOCK(file.st_mode) && copy >= 0)
        inspect_socket(&channel, copy, for_sending);
    else if (S_ISCHR(file.st_mode))
        inspect_terminal(&channel, copy, for_sending);
    close(copy);
    return channel;
}

bool channel_is_socket(const Channel *channel)
{
    return channel->kind == CHANNEL_STREAM || channel->kind == CHANNEL_DATAGRAM;
}

void channel_clear_error(const Target *target, const Channel *channel)
{
    const int copy = copy_descriptor(target, channel->fd);
    socket_option(copy, SO_ERROR);
    close(copy);
}
