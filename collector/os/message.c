#include "collector/os/message.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

typedef union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} Control;

/* Returns `fd`, or closes it. */
static int open_at(int fd, const char *address, bool listens)
{
    if (fd < 0)
        return -1;
    struct sockaddr_un place = {.sun_family = AF_UNIX};
    const size_t length = g_strlcpy(place.sun_path, address, sizeof place.sun_path);
    if (address[0] == '@')
        place.sun_path[0] = '\0';
    const socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
    if (length >= sizeof place.sun_path)
        errno = ENAMETOOLONG;
    else if (listens ? bind(fd, (struct sockaddr *)&place, size) == 0 && listen(fd, SOMAXCONN) == 0
                     : connect(fd, (struct sockaddr *)&place, size) == 0)
        return fd;
    close(fd);
    return -1;
}

int message_listen_with(int socket, const char *address)
{
    return open_at(socket, address, true);
}

int message_listen(const char *address)
{
    return message_listen_with(socket(AF_UNIX, MESSAGE_LISTENER_TYPE, 0), address);
}

int message_connect(const char *address)
{
    return open_at(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), address, false);
}

bool message_send(int socket, const void *bytes, size_t size, int fd)
{
    Control control = {.bytes = {0}};
    control.header = (struct cmsghdr){CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    struct iovec part = {(void *)bytes, size};
    const struct msghdr message = {.msg_iov = &part,
                                   .msg_iovlen = 1,
                                   .msg_control = &control,
                                   .msg_controllen = fd < 0 ? 0 : sizeof control};
    return sendmsg(socket, &message, MSG_NOSIGNAL) == (ssize_t)size;
}

ssize_t message_receive(int socket, void *bytes, size_t room, int *fd)
{
    Control control = {.bytes = {0}};
    struct iovec part = {bytes, room};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof *fd)};
    const ssize_t size = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    *fd = -1;
    if (size >= 0 && control.header.cmsg_type == SCM_RIGHTS &&
        control.header.cmsg_len == CMSG_LEN(sizeof *fd))
        memcpy(fd, CMSG_DATA(&control.header), sizeof *fd);
    return size;
}
