#include "collector/breakpoints/keeper/keeper.h"

#include "collector/breakpoints/keeper/client.h"
#include "collector/breakpoints/keeper/dispatch.h"
#include "collector/breakpoints/keeper/hit.h"
#include "collector/breakpoints/keeper/ignored_signals.h"
#include "collector/breakpoints/keeper/program_trap.h"
#include "collector/os/procfs.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum { STOPS_PER_ROUND = 64, RELEASE_POLL_MS = 20 };

/* Without PTRACE_O_EXITKILL: the program is to outlive its tracer. */
static int seize(pid_t tid)
{
    const long options = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                         PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD;
    return ptrace(PTRACE_SEIZE, tid, 0, options) == 0 ? 0 : errno;
}

static int seize_child(pid_t pid)
{
    const int refusal = seize(pid);
    if (refusal)
        return refusal;
    Task *task = task_new(pid, pid, traps_new(pid));
    sigtrap_begin(&task->sigtrap, pid, NULL);
    client_tell(task, (Report){.kind = REPORT_BORN});
    return 0;
}

/* It may have just exited, or been created by a thread that is already seized. */
static bool needs_no_seizing(pid_t tid)
{
    g_autofree char *status = procfs_read("%d/status", tid);
    return !procfs_thread_lives(tid) || procfs_field(status, "TracerPid") == getpid();
}

/* Adds the threads that are new to `taken`. Each is stopped once, since only then is it certain
 * that a thread it was creating has been listed. The leader comes last: while it is stopped, an
 * ignored signal would wake an untraced thread. */
static int seize_listed(pid_t pid, GPtrArray *taken)
{
    g_autoptr(GArray) tids = procfs_threads(pid);
    const int known = (int)taken->len;
    for (guint i = tids->len; i-- > 0;) {
        const pid_t tid = g_array_index(tids, pid_t, i);
        const int refusal = task_find(tid) ? EEXIST : seize(tid);
        if (refusal == EEXIST || (refusal && needs_no_seizing(tid)))
            continue;
        if (refusal)
            return refusal;
        const Task *first = taken->len ? taken->pdata[0] : NULL;
        Task *task = task_new(pid, tid, first ? traps_ref(first->traps) : traps_new(tid));
        g_ptr_array_insert(taken, known, task);
        restart_interrupt(&task->restart, tid);
        stops_put_back(stops_await(tid));
        sigtrap_begin(&task->sigtrap, tid, first ? &first->sigtrap : NULL);
    }
    return 0;
}

static int seize_running(pid_t pid)
{
    g_autoptr(GPtrArray) taken = g_ptr_array_new();
    int refusal = 0;
    for (guint before = G_MAXUINT; !refusal && before != taken->len;) {
        before = taken->len;
        refusal = seize_listed(pid, taken);
    }
    if (taken->len == 0)
        return refusal ?: ESRCH;
    Task *first = taken->pdata[0];
    if (refusal || first->traps->memory < 0) {
        traps_remove(first->traps);
        return refusal ?: EACCES;
    }
    for (guint i = 0; i < taken->len; i++)
        client_tell(taken->pdata[i], (Report){.kind = REPORT_BORN});
    /* Symbols take a while to read, so the process runs meanwhile. */
    const pid_t tid = first->tid;
    Traps *traps = traps_ref(first->traps);
    Stop stop;
    for (guint i = 0; i < 2 * taken->len && stops_next(&stop); i++)
        dispatch_stop(stop);
    first = task_find(tid);
    if (first && first->traps == traps)
        hit_report_image(first, 0);
    traps_unref(traps);
    return first ? 0 : ESRCH;
}

/* Returns whether a signal has told the keeper to exit. */
static bool serve_round(int signals, int timeout_ms)
{
    Stop stop;
    int served = 0;
    for (; served < STOPS_PER_ROUND && stops_next(&stop); served++)
        dispatch_stop(stop);
    for (Order *order; (order = client_next_seize()); g_free(order), served = STOPS_PER_ROUND) {
        const int refusal =
            (order->kind == ORDER_TAKE_CHILD ? seize_child : seize_running)(order->tid);
        client_tell(NULL, (Report){REPORT_TAKEN, .value = (uint64_t)refusal});
    }
    struct pollfd fds[] = {{.fd = signals, .events = POLLIN}, client_pollfd()};
    poll(fds, G_N_ELEMENTS(fds),
         served == STOPS_PER_ROUND ? 0
         : client_is_open()        ? timeout_ms
                                   : RELEASE_POLL_MS);
    if (fds[1].revents)
        client_serve();
    struct signalfd_siginfo info;
    return fds[0].revents && read(signals, &info, sizeof info) > 0 && info.ssi_signo == SIGTERM;
}

/* A first thread that has exited before the others will never stop. */
static bool any_can_stop(void)
{
    TASKS_FOR_EACH(task) {
        if (task->tid != task->pid || procfs_thread_lives(task->tid))
            return true;
    }
    return false;
}

static void release_all(int signals)
{
    client_tell_losses();
    TASKS_FOR_EACH(each)
        dispatch_release(each);
    /* No thread may be detached while a trap that is yet to be reported has taken its handler
     * away. */
    g_autoptr(GHashTable) actions = g_hash_table_new(NULL, NULL);
    TASKS_FOR_EACH(task) {
        if (sigtrap_is_caught(&task->sigtrap) && g_hash_table_add(actions, task->sigtrap.action))
            program_trap_hold_others(task);
    }
    do
        serve_round(signals, RELEASE_POLL_MS);
    while (any_can_stop());
}

int keeper_main(void)
{
    /* It needs its own name, or `killall -9 heddle` would leave the traps in. */
    prctl(PR_SET_NAME, KEEPER_NAME);
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    const int fd = signalfd(-1, &signals, 0);
    if (fd < 0 || !client_open())
        return 1;
    while (client_is_open() && !serve_round(fd, ignored_signals_scan()))
        continue;
    release_all(fd);
    return 0;
}
