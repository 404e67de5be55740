#include "collector/os/network_namespace.h"

#include "collector/os/message.h"
#include "collector/os/procfs.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHILD_STACK_BYTES = 64 << 10 };

typedef struct {
    int network, users; /* descriptors of namespaces */
    int domain, type, protocol;
    int made;
} SocketOrder;

uint64_t network_namespace_if_foreign(pid_t tid)
{
    const uint64_t inode = procfs_namespace(tid, "net");
    return inode == procfs_namespace(getpid(), "net") ? 0 : inode;
}

static int open_namespace(pid_t tid, const char *kind)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/ns/%s", tid, kind);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static int make_socket(void *data)
{
    SocketOrder *order = data;
    if (setns(order->network, CLONE_NEWNET) == 0 ||
        (setns(order->users, CLONE_NEWUSER) == 0 && setns(order->network, CLONE_NEWNET) == 0))
        order->made = socket(order->domain, order->type, order->protocol);
    return 0;
}

/* Only a process with one thread may enter a user namespace, and it cannot come back. The child
 * shares our memory and descriptors, and sends no SIGCHLD. */
int network_namespace_socket(pid_t tid, int domain, int type, int protocol)
{
    SocketOrder order = {
        open_namespace(tid, "net"), open_namespace(tid, "user"), domain, type, protocol, -1};
    g_autofree char *stack = g_malloc(CHILD_STACK_BYTES);
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    const pid_t child =
        clone(make_socket, stack + CHILD_STACK_BYTES, CLONE_VM | CLONE_VFORK | CLONE_FILES, &order);
    if (child > 0)
        waitpid(child, NULL, __WALL);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    close(order.network);
    close(order.users);
    return order.made;
}

/* Our id for the root of the thread's user namespace or, if that has none, for its own user. */
static uid_t find_trusted_user(pid_t tid)
{
    g_autofree char *map = procfs_read("%d/uid_map", tid);
    for (char *rest = map, *line; (line = strsep(&rest, "\n"));) {
        char *outer = line;
        if (g_ascii_strtoull(line, &outer, 10) == 0 && outer != line)
            return (uid_t)g_ascii_strtoull(outer, NULL, 10);
    }
    g_autofree char *status = procfs_read("%d/status", tid);
    return (uid_t)procfs_field(status, "Uid");
}

int network_namespace_listen(pid_t tid, const char *address)
{
    const int fd = network_namespace_socket(tid, AF_UNIX, MESSAGE_LISTENER_TYPE, 0);
    /* A client is shown who called listen. Unlike libc's, this call changes one thread alone. */
    const bool changes_user = geteuid() == 0 &&
                              procfs_namespace(tid, "user") != procfs_namespace(getpid(), "user") &&
                              syscall(SYS_setresuid, -1, find_trusted_user(tid), -1) == 0;
    const int listener = message_listen_with(fd, address);
    if (changes_user)
        syscall(SYS_setresuid, -1, 0, -1);
    return listener;
}
