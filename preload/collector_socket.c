#include "preload/collector_socket.h"

#include "preload/environment.h"
#include "preload/kernel.h"
#include "preload/text.h"

/* Anyone may bind an abstract name once its collector has gone. */
static bool peer_is_trusted(long socket)
{
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    return KERNEL(getsockopt, socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == 0 || peer.uid == KERNEL(geteuid, 0) || peer.uid == KERNEL(getuid, 0));
}

bool collector_socket_send_first(long socket, const void *bytes, size_t size, long timeout_ms)
{
    const struct timeval timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000};
    KERNEL(setsockopt, socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    KERNEL(setsockopt, socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);

    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *end = text_append(address.sun_path, launch_info.address);
    const bool abstract = address.sun_path[0] == '@';
    if (abstract)
        address.sun_path[0] = '\0';
    return KERNEL(connect, socket, &address, end - (char *)&address) == 0 &&
           (!abstract || peer_is_trusted(socket)) &&
           KERNEL(sendto, socket, bytes, size, MSG_NOSIGNAL) == (long)size;
}

long collector_socket_receive(long socket, void *bytes, size_t size, int *fd)
{
    struct iovec part = {bytes, size};
    struct {
        _Alignas(struct cmsghdr) char header[sizeof(struct cmsghdr)];
        int fd, padding;
    } control = {.fd = -1};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    long received = -EINTR;
    while (received == -EINTR)
        received = KERNEL(recvmsg, socket, &message, MSG_CMSG_CLOEXEC);
    *fd = control.fd;
    return received;
}
