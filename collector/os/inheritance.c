#include "collector/os/inheritance.h"

#include <fcntl.h>
#include <sys/signalfd.h>
#include <unistd.h>

static GArray *list_inherited_fds(void)
{
    GArray *fds = g_array_new(false, false, sizeof(int));
    g_autoptr(GDir) folder = g_dir_open("/proc/self/fd", 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        const int fd = (int)g_ascii_strtoll(name, NULL, 10);
        if (!(fcntl(fd, F_GETFD) & FD_CLOEXEC))
            g_array_append_val(fds, fd);
    }
    return fds;
}

int inheritance_take(Inheritance *inheritance, const int *signals)
{
    inheritance->open_fds = list_inherited_fds();
    /* Otherwise the trace could be opened as descriptor 2, and receive Heddle's messages. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);
    sigset_t handled;
    sigemptyset(&handled);
    while (*signals)
        sigaddset(&handled, *signals++);
    /* A failed write must return an error, and not kill Heddle. */
    sigset_t blocked = handled;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigaddset(&blocked, SIGTTOU);
    sigprocmask(SIG_BLOCK, &blocked, &inheritance->blocked);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance->on_child);
    getrlimit(RLIMIT_NOFILE, &inheritance->descriptors);
    const rlim_t most = inheritance->descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
    return signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK);
}

void inheritance_release(Inheritance *inheritance)
{
    g_autoptr(GArray) fds = g_steal_pointer(&inheritance->open_fds);
    const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (guint i = 0; fds && i < fds->len; i++) {
        const int fd = g_array_index(fds, int, i);
        if (fd > STDERR_FILENO)
            close(fd);
        else if (fd != STDERR_FILENO)
            dup2(nothing, fd);
    }
    close(nothing);
}

bool inheritance_ignores_signal(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

void inheritance_unblock_signals(G_GNUC_UNUSED void *context)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}
