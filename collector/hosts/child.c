#include "collector/hosts/child.h"

#include "collector/os/inheritance.h"
#include "common/fail.h"

#include <errno.h>
#include <glib-unix.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* ssh gives the cause of a failure in one line, and often its effect in another. */
enum { COMPLAINT_LINES = 2, KEPT_STDERR_BYTES = 1024 };

struct Child {
    char *program;
    pid_t pid; /* 0 once it has been reaped */
    int pidfd, stderr_fd;
    guint end_source, stderr_source;
    GString *stderr_text;
    char *complaint;
    ChildEndHandler *on_end;
    void *context;
};

static void prepare_child(void *parent)
{
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != *(pid_t *)parent)
        _exit(1);
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    inheritance_unblock_signals(NULL);
}

static ssize_t read_stderr(Child *child)
{
    char bytes[KEPT_STDERR_BYTES * 64];
    const ssize_t size = read(child->stderr_fd, bytes, sizeof bytes);
    GString *text = g_string_append_len(child->stderr_text, bytes, MAX(size, 0));
    if (text->len > KEPT_STDERR_BYTES)
        g_string_erase(text, 0, (gssize)text->len - KEPT_STDERR_BYTES);
    return size;
}

static gboolean take_stderr(G_GNUC_UNUSED int fd, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    Child *child = data;
    if (read_stderr(child) == 0)
        g_clear_handle_id(&child->stderr_source, g_source_remove);
    return G_SOURCE_CONTINUE;
}

static char *describe_end(const Child *child, int status)
{
    g_auto(GStrv) lines = g_strsplit_set(child->stderr_text->str, "\r\n", -1);
    g_autoptr(GPtrArray) last = g_ptr_array_new();
    for (guint i = g_strv_length(lines); i-- > 0 && last->len < COMPLAINT_LINES;) {
        char *line = g_strstrip(lines[i]);
        if (g_str_has_suffix(line, "."))
            line[strlen(line) - 1] = '\0';
        if (*line)
            g_ptr_array_insert(last, 0, line);
    }
    g_ptr_array_add(last, NULL);
    if (last->pdata[0])
        return g_strjoinv("; ", (char **)last->pdata);
    return WIFEXITED(status)
               ? g_strdup_printf("%s exited with %d", child->program, WEXITSTATUS(status))
               : g_strdup_printf("%s was killed by signal %d", child->program, WTERMSIG(status));
}

/* The group's id cannot be reused until its leader has been reaped. */
static int kill_and_reap(Child *child)
{
    int status = 0;
    kill(-child->pid, SIGKILL);
    waitpid(child->pid, &status, 0);
    child->pid = 0;
    g_clear_handle_id(&child->end_source, g_source_remove);
    g_clear_handle_id(&child->stderr_source, g_source_remove);
    return status;
}

static gboolean take_end(G_GNUC_UNUSED int fd, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    Child *child = data;
    const int status = kill_and_reap(child);
    read_stderr(child);
    child->complaint = describe_end(child, status);
    child->on_end(child->context, status == 0, child->complaint);
    return G_SOURCE_REMOVE;
}

Child *child_start(const char *const *command, int fd, ChildEndHandler *on_end, void *context,
                   GError **error)
{
    g_autofree char *path = g_find_program_in_path(command[0]);
    if (!path) {
        fail(error, "%s is not installed", command[0]);
        return NULL;
    }
    pid_t parent = getpid(), pid = 0;
    int stderr_fd = -1;
    const GSpawnFlags flags = G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
                              G_SPAWN_CLOEXEC_PIPES | (fd < 0 ? G_SPAWN_STDOUT_TO_DEV_NULL : 0);
    if (!g_spawn_async_with_pipes_and_fds(NULL, command, NULL, flags, prepare_child, &parent, fd,
                                          fd, -1, NULL, NULL, 0, &pid, NULL, NULL, &stderr_fd,
                                          error))
        return NULL;
    Child *child = g_new(Child, 1);
    *child = (Child){.program = g_strdup(command[0]),
                     .pid = pid,
                     .stderr_fd = stderr_fd,
                     .stderr_text = g_string_new(NULL),
                     .on_end = on_end,
                     .context = context};
    child->pidfd = pidfd_open(pid, 0);
    if (child->pidfd < 0) {
        fail(error, "cannot watch %s: %s", command[0], g_strerror(errno));
        child_free(child);
        return NULL;
    }
    g_unix_set_fd_nonblocking(stderr_fd, true, NULL);
    child->stderr_source = g_unix_fd_add(stderr_fd, G_IO_IN, take_stderr, child);
    child->end_source = g_unix_fd_add(child->pidfd, G_IO_IN, take_end, child);
    return child;
}

void child_free(Child *child)
{
    if (child->pid)
        kill_and_reap(child);
    if (child->pidfd >= 0)
        close(child->pidfd);
    close(child->stderr_fd);
    g_string_free(child->stderr_text, true);
    g_free(child->complaint);
    g_free(child->program);
    g_free(child);
}
