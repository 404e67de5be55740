#include "collector/breakpoints/descriptors.h"

#include "collector/capture/endpoints.h"
#include "collector/os/procfs.h"
#include "preload/datagrams.h"

#include <sys/pidfd.h>
#include <unistd.h>

typedef struct {
    uint64_t handle, inode;
    bool is_stream, is_datagram, lacks_port;
} KnownFd;

static struct stat status_of(const WatchedThread *thread, int fd)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", thread->tid, fd);
    struct stat status = {0};
    stat(path, &status);
    return status;
}

static DescriptorKind kind_of(const WatchedThread *thread, int fd, mode_t mode)
{
    if (S_ISSOCK(mode))
        return FD_STREAM;
    if (S_ISFIFO(mode))
        return FD_PIPE;
    g_autofree char *target = procfs_link("%d/fd/%d", thread->tid, fd);
    return !target                                         ? FD_UNKNOWN
           : g_str_equal(target, "anon_inode:[eventfd]")   ? FD_EVENTFD
           : g_str_equal(target, "anon_inode:[eventpoll]") ? FD_EPOLL
           : *target == '/' && !S_ISCHR(mode)              ? FD_FILE
                                                           : FD_OTHER;
}

uint32_t descriptors_group(const WatchedThread *thread, int fd)
{
    return kind_of(thread, fd, status_of(thread, fd).st_mode) >= FD_PIPE ? WATCH_SOCKET
                                                                         : WATCH_FILE;
}

bool descriptors_is_read_only(const WatchedThread *thread, int fd)
{
    /* The link has the permissions that the descriptor was opened with. */
    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", thread->tid, fd);
    struct stat status = {0};
    return lstat(path, &status) == 0 && !(status.st_mode & S_IWUSR);
}

static KnownFd known_of(const WatchedThread *thread, int fd)
{
    const KnownFd *known = g_hash_table_lookup(thread->process->descriptors, GINT_TO_POINTER(fd));
    return known ? *known : (KnownFd){0};
}

bool descriptors_is_stream(const WatchedThread *thread, int fd)
{
    return known_of(thread, fd).is_stream;
}

bool descriptors_is_datagram(const WatchedThread *thread, int fd)
{
    return known_of(thread, fd).is_datagram;
}

bool descriptors_lacks_port(const WatchedThread *thread, int fd)
{
    return known_of(thread, fd).lacks_port;
}

/* Close this copy before the thread resumes, or it would keep the socket open. May be -1. */
static int copy_of(pid_t pid, int fd)
{
    const int process = pidfd_open(pid, 0), copy = pidfd_getfd(process, fd, 0);
    if (process >= 0)
        close(process);
    return copy;
}

int descriptors_segment_bytes(const WatchedThread *thread, int fd)
{
    const int copy = copy_of(thread->process->pid, fd);
    int bytes = -1;
    getsockopt(copy, SOL_UDP, UDP_SEGMENT, &bytes, &(socklen_t){sizeof bytes});
    if (copy >= 0)
        close(copy);
    return bytes;
}

/* Unlike getpeername, SO_PEERNAME knows the peer of a connection that is still being made. It must
 * be given no more room than the address needs. */
static bool find_peer(int socket, DescriptorNote *note)
{
    if (getpeername(socket, &note->remote.any, &note->remote.size) == 0)
        return true;
    note->remote.size = note->local.size;
    return getsockopt(socket, SOL_SOCKET, SO_PEERNAME, &note->remote.any, &note->remote.size) == 0;
}

static void look_at_socket(pid_t pid, int fd, DescriptorNote *note)
{
    const int copy = copy_of(pid, fd);
    int type = 0;
    struct ucred peer = {0};
    getsockopt(copy, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    note->kind = type == SOCK_STREAM ? FD_STREAM : FD_DATAGRAM;
    getsockopt(copy, SOL_SOCKET, SO_NETNS_COOKIE, &note->network,
               &(socklen_t){sizeof note->network});
    note->local.size = note->remote.size = sizeof note->local.largest;
    if (getsockname(copy, &note->local.any, &note->local.size) != 0)
        note->local.size = 0;
    if (!find_peer(copy, note))
        note->remote.size = 0;
    if (note->local.any.sa_family == AF_UNIX && note->remote.size)
        getsockopt(copy, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    note->peer_pid = peer.pid;
    if (copy >= 0)
        close(copy);
}

uint64_t descriptors_handle(WatchedThread *thread, int fd, DescriptorEvent event, int peer_fd)
{
    static uint32_t last_serial;
    WatchedProcess *process = thread->process;
    const struct stat status = status_of(thread, fd);
    if (!status.st_ino)
        return (uint32_t)fd;
    /* It may have been closed and opened again by calls that are not watched. */
    const KnownFd *known = g_hash_table_lookup(process->descriptors, GINT_TO_POINTER(fd));
    const bool is_same = known && known->inode == status.st_ino && event != DESCRIPTOR_OPENED;
    if (is_same && event == DESCRIPTOR_USED)
        return known->handle;
    DescriptorNote note = {.handle = is_same ? known->handle
                                             : (uint64_t)++last_serial << 32 | (uint32_t)fd,
                           .inode = status.st_ino,
                           .peer_inode = peer_fd >= 0 ? status_of(thread, peer_fd).st_ino : 0,
                           .kind = kind_of(thread, fd, status.st_mode)};
    if (S_ISSOCK(status.st_mode))
        look_at_socket(process->pid, fd, &note);
    endpoints_add_descriptor(process->recording, watched_tracee(process)->id, thread->tid, &note,
                             clock_now_ns(&process->recording->clock));
    const KnownFd now = {note.handle, note.inode, note.kind == FD_STREAM, note.kind == FD_DATAGRAM,
                         datagrams_lack_port(&note)};
    g_hash_table_insert(process->descriptors, GINT_TO_POINTER(fd), g_memdup2(&now, sizeof now));
    return note.handle;
}
