#include "collector/breakpoints/breakpoints.h"

#include "collector/breakpoints/reports.h"
#include "collector/os/message.h"
#include "collector/os/procfs.h"
#include "common/fail.h"

#include <errno.h>
#include <glib-unix.h>
#include <poll.h>
#include <sys/mman.h>

struct Breakpoints {
    KeeperLink link;
    GHookFunc changed;
    void *context;
    GPid keeper;
    guint source;
    int refusal; /* of the last order to take a process; -1 until that is known */
};

/* False once the keeper has gone. */
static bool read_report(Breakpoints *breakpoints)
{
    Report report;
    int memory = -1;
    const ssize_t size = message_receive(breakpoints->link.socket, &report, sizeof report, &memory);
    if (size < 0 && errno == EINTR)
        return true;
    if (size != sizeof report) {
        /* This is urgent: with no tracer, the next hit kills the program. */
        reports_take_out_breakpoints(&breakpoints->link);
        return false;
    }
    if (report.kind == REPORT_TAKEN)
        breakpoints->refusal = (int)report.value;
    else
        reports_apply(&breakpoints->link, &report, memory);
    return true;
}

static void note_keeper_gone(Recording *recording)
{
    RECORDING_LOCKED(recording);
    recording_note(recording, NOTE_WARNING,
                   "%s, which manages the breakpoints, has ended, so they were taken out and later "
                   "calls to their functions are missing",
                   KEEPER_NAME);
}

/* The report that made the socket readable may have been read since, while a process was taken. */
void breakpoints_serve(void *context)
{
    Breakpoints *breakpoints = context;
    if (poll(&(struct pollfd){breakpoints_fd(breakpoints), POLLIN, 0}, 1, 0) <= 0)
        return;
    if (!read_report(breakpoints)) {
        note_keeper_gone(breakpoints->link.tasks->recording);
        g_clear_handle_id(&breakpoints->source, g_source_remove);
        reports_finish(&breakpoints->link);
    }
    if (breakpoints_are_idle(breakpoints) && breakpoints->changed)
        breakpoints->changed(breakpoints->context);
}

static gboolean serve(G_GNUC_UNUSED int fd, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    breakpoints_serve(data);
    return G_SOURCE_CONTINUE;
}

int breakpoints_fd(const Breakpoints *breakpoints)
{
    return breakpoints && breakpoints->source ? breakpoints->link.socket : -1;
}

/* Neither the terminal's keys nor a signal to heddle's group may reach it. */
static void leave_session(G_GNUC_UNUSED void *context)
{
    setsid();
}

static bool start_keeper(Breakpoints *breakpoints, GError **error)
{
    KeeperLink *link = &breakpoints->link;
    int ends[2] = {-1, -1};
    const int board = memfd_create("heddle-board", MFD_CLOEXEC);
    void *shared = board < 0 || ftruncate(board, sizeof(Board)) != 0
                       ? MAP_FAILED
                       : mmap(NULL, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, board, 0);
    link->board = shared == MAP_FAILED ? NULL : shared;
    bool started =
        (link->board && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0) ||
        fail(error, "cannot start %s: %s", KEEPER_NAME, g_strerror(errno));
    started =
        started &&
        g_spawn_async_with_pipes_and_fds(
            "/", (const char *[]){"/proc/self/exe", KEEPER_NAME, NULL}, NULL,
            G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL,
            leave_session, NULL, -1, -1, -1, (int[]){ends[1], board},
            (int[]){KEEPER_SOCKET, KEEPER_BOARD}, 2, &breakpoints->keeper, NULL, NULL, NULL, error);
    link->socket = ends[0];
    if (ends[1] >= 0)
        close(ends[1]);
    if (board >= 0)
        close(board);
    return started;
}

Breakpoints *breakpoints_new(Collector *collector, Choice *choice, GHookFunc changed, void *context,
                             GError **error)
{
    TaskTable *tasks = collector_capture(collector)->tasks;
    Plan *plan = plan_new(tasks->code, choice);
    g_autoptr(Breakpoints) breakpoints = g_new(Breakpoints, 1);
    *breakpoints =
        (Breakpoints){.link = {tasks, collector, plan, -1, NULL, g_hash_table_new(NULL, NULL)},
                      .changed = changed,
                      .context = context};
    if (!start_keeper(breakpoints, error))
        return NULL;
    RECORDING_LOCKED(tasks->recording);
    tasks->has_breakpoints = true;
    breakpoints->source = g_unix_fd_add(breakpoints->link.socket, G_IO_IN, serve, breakpoints);
    return g_steal_pointer(&breakpoints);
}

pid_t breakpoints_tracer(const Breakpoints *breakpoints)
{
    return breakpoints->keeper;
}

static bool take(Breakpoints *breakpoints, OrderKind kind, pid_t pid, GError **error)
{
    breakpoints->refusal = -1;
    reports_send(&breakpoints->link, &(Order){.kind = kind, .tid = pid});
    while (breakpoints->refusal < 0)
        if (!read_report(breakpoints))
            return fail(error, "cannot set breakpoints: %s has ended", KEEPER_NAME);
    if (!breakpoints->refusal)
        return true;
    g_autofree char *status = procfs_read("%d/status", pid);
    const int64_t tracer = procfs_field(status, "TracerPid");
    if (tracer > 0)
        return fail(error, "cannot set breakpoints: pid %ld is already tracing the program",
                    tracer);
    return fail(
        error, "cannot set breakpoints: %s%s", g_strerror(breakpoints->refusal),
        breakpoints->refusal == ESRCH
            ? ""
            : "; they need ptrace, which kernel.yama.ptrace_scope or a container may forbid");
}

bool breakpoints_take_child(Breakpoints *breakpoints, pid_t pid, GError **error)
{
    return take(breakpoints, ORDER_TAKE_CHILD, pid, error);
}

bool breakpoints_take_running(Breakpoints *breakpoints, pid_t pid, GError **error)
{
    return take(breakpoints, ORDER_TAKE_RUNNING, pid, error);
}

void breakpoints_set_busy(Breakpoints *breakpoints, bool is_busy)
{
    breakpoints->link.board->reading_symbols = is_busy;
}

void breakpoints_forget_unheld(Breakpoints *breakpoints)
{
    plan_forget_unheld(breakpoints->link.plan);
}

bool breakpoints_are_idle(const Breakpoints *breakpoints)
{
    return g_hash_table_size(breakpoints->link.threads) == 0;
}

void breakpoints_free(Breakpoints *breakpoints)
{
    KeeperLink *link = &breakpoints->link;
    g_clear_handle_id(&breakpoints->source, g_source_remove);
    if (link->socket >= 0) {
        shutdown(link->socket, SHUT_WR);
        /* A thread that cannot stop yet, as in vfork, is detached later by the keeper. */
        while (poll(&(struct pollfd){link->socket, POLLIN, 0}, 1, STALL_LIMIT_MS) > 0 &&
               read_report(breakpoints))
            continue;
        close(link->socket);
    }
    reports_finish(link);
    plan_free(link->plan);
    g_hash_table_unref(link->threads);
    if (link->board)
        munmap(link->board, sizeof(Board));
    g_free(breakpoints);
}
