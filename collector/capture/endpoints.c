#include "collector/capture/endpoints.h"

#include "collector/os/network_namespace.h"
#include "collector/os/procfs.h"

#include <arpa/inet.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <unistd.h>

static char *format_unix(const SocketAddress *address)
{
    const size_t start = offsetof(struct sockaddr_un, sun_path);
    const size_t size = MIN(address->size, sizeof address->largest) - start;
    const char *path = address->largest.sun_path;
    if (size == 0 || path[0])
        return g_strndup(path, size);
    char *text = g_malloc0(size + 1);
    for (size_t i = 0; i < size; i++)
        text[i] = (char)(path[i] ?: '@');
    return text;
}

char *endpoints_format(const SocketAddress *address)
{
    const int family = address->size >= sizeof(sa_family_t) ? address->any.sa_family : AF_UNSPEC;
    const struct sockaddr_in *four = (const void *)&address->any;
    const struct sockaddr_in6 *six = (const void *)&address->any;
    char host[INET6_ADDRSTRLEN];
    if (family == AF_UNIX)
        return format_unix(address);
    if (family == AF_INET6 && !IN6_IS_ADDR_V4MAPPED(&six->sin6_addr))
        return g_strdup_printf("[%s]:%u", inet_ntop(family, &six->sin6_addr, host, sizeof host),
                               ntohs(six->sin6_port));
    if (family != AF_INET && family != AF_INET6)
        return g_strdup("");
    /* A dual-stack server sees an IPv4 client under another spelling of the same address. */
    const void *bytes =
        family == AF_INET ? (const void *)&four->sin_addr : six->sin6_addr.s6_addr + 12;
    return g_strdup_printf("%s:%u", inet_ntop(AF_INET, bytes, host, sizeof host),
                           ntohs(four->sin_port));
}

/* Takes over a netlink socket, or -1. */
static uint64_t ask_for_unix_peer(int fd, uint64_t inode)
{
    const struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0},
                 {.sdiag_family = AF_UNIX,
                  .udiag_ino = (uint32_t)inode,
                  .udiag_show = UDIAG_SHOW_PEER,
                  .udiag_cookie = {UINT32_MAX, UINT32_MAX}}};
    struct {
        struct nlmsghdr header;
        struct unix_diag_msg body;
        struct rtattr attribute;
        uint32_t peer;
    } reply = {0};
    if (fd < 0)
        return 0;
    const bool answered = send(fd, &request, sizeof request, 0) > 0 &&
                          recv(fd, &reply, sizeof reply, 0) == sizeof reply;
    close(fd);
    return answered && reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                   reply.attribute.rta_type == UNIX_DIAG_PEER
               ? reply.peer
               : 0;
}

/* 0 until the peer has been accepted, and after it has closed. The kernel answers only in the
 * socket's network namespace, which is ours if a service manager made it. */
static uint64_t find_unix_peer(pid_t tid, uint64_t inode)
{
    const int type = SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK;
    const uint64_t peer = ask_for_unix_peer(socket(AF_NETLINK, type, NETLINK_SOCK_DIAG), inode);
    return peer || !network_namespace_if_foreign(tid)
               ? peer
               : ask_for_unix_peer(
                     network_namespace_socket(tid, AF_NETLINK, type, NETLINK_SOCK_DIAG), inode);
}

static bool is_socket(const DescriptorNote *note)
{
    return note->kind == FD_STREAM || note->kind == FD_DATAGRAM;
}

static ChannelKind socket_channel(const DescriptorNote *note)
{
    const bool stream = note->kind == FD_STREAM;
    switch (note->local.any.sa_family) {
    case AF_UNIX:
        return stream ? CHANNEL_UNIX_STREAM : CHANNEL_UNIX_DATAGRAM;
    case AF_INET:
    case AF_INET6:
        return stream ? CHANNEL_TCP : CHANNEL_UDP;
    default:
        return CHANNEL_SOCKET;
    }
}

/* A listener's address may be a wildcard, so only the port is compared. */
static uint64_t digest_port(ChannelKind kind, const char *address)
{
    const char *name = (kind == CHANNEL_TCP ? strrchr(address, ':') : NULL) ?: address;
    return *name && strcmp(name, ":0") != 0 ? digest_bytes(0, name, strlen(name)) : 0;
}

static SocketDescription describe_socket(const DescriptorNote *note,
                                         const TraceDescriptor *described)
{
    if (note->kind != FD_STREAM)
        return (SocketDescription){0};
    return (SocketDescription){note->inode, digest_port(described->kind, described->local),
                               digest_port(described->kind, described->remote),
                               note->remote.size > 0};
}

static DescriptorKind anonymous_kind(const char *target)
{
    return g_strcmp0(target, "anon_inode:[eventfd]") == 0     ? FD_EVENTFD
           : g_strcmp0(target, "anon_inode:[eventpoll]") == 0 ? FD_EPOLL
                                                              : FD_OTHER;
}

static ChannelKind channel_of(const DescriptorNote *note)
{
    static const ChannelKind channels[] = {[FD_PIPE] = CHANNEL_PIPE,
                                           [FD_FILE] = CHANNEL_FILE,
                                           [FD_EVENTFD] = CHANNEL_EVENTFD,
                                           [FD_EPOLL] = CHANNEL_EPOLL};
    return is_socket(note)                       ? socket_channel(note)
           : note->kind < G_N_ELEMENTS(channels) ? channels[note->kind]
                                                 : CHANNEL_OTHER;
}

void endpoints_add_described(Recording *recording, ProcessId process, const DescriptorNote *note,
                             const char *path, uint64_t time_ns)
{
    g_autofree char *local = is_socket(note) ? endpoints_format(&note->local) : g_strdup(path);
    g_autofree char *remote = endpoints_format(&note->remote);
    const TraceDescriptor descriptor = {
        .process = process,
        .handle = note->handle,
        .kind = channel_of(note),
        .identity = note->inode,
        .peer_identity = note->peer_inode,
        .peer_pid = (uint32_t)note->peer_pid,
        .local = local && note->kind != FD_EVENTFD && note->kind != FD_EPOLL ? local : "",
        .remote = remote,
        .network = note->network};
    trace_writer_add_descriptor(recording->writer, &descriptor);
    recording_change_sockets(recording,
                             &(SocketChange){time_ns, note->handle, process, CHANGE_DESCRIBE,
                                             .description = describe_socket(note, &descriptor)});
}

DescriptorKind endpoints_add_descriptor(Recording *recording, ProcessId process, pid_t tid,
                                        const DescriptorNote *note, uint64_t time_ns)
{
    const unsigned fd = (uint32_t)note->handle;
    g_autofree char *path = tid && !is_socket(note) ? procfs_link("%d/fd/%u", tid, fd) : NULL;
    DescriptorNote whole = *note;
    if (note->kind == FD_ANONYMOUS)
        whole.kind = anonymous_kind(path);
    if (note->kind == FD_ANONYMOUS && !path)
        recording_note(recording, NOTE_WARNING,
                       "a process's descriptors cannot be read, so an inherited eventfd is missed");
    if (is_socket(note) && tid && note->local.any.sa_family == AF_UNIX)
        whole.peer_inode = find_unix_peer(tid, note->inode);
    if (whole.kind == FD_EVENTFD) {
        /* All eventfds share one inode. */
        g_autofree char *facts = procfs_read("%d/fdinfo/%u", tid, fd);
        whole.inode = (uint64_t)(procfs_field(facts, "eventfd-id") + 1);
    }
    endpoints_add_described(recording, process, &whole, path, time_ns);
    return whole.kind;
}
