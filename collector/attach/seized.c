#include "collector/attach/seized.h"

#include "collector/os/procfs.h"
#include "collector/ptrace/stops.h"
#include "collector/ptrace/stub.h"
#include "common/fail.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum { STOP_LIMIT_S = 2 };

#define TARGET(seized, thread) \
    (&(Target){(seized)->remote->pid, (thread)->tid, (seized)->remote->memory})

Seized *seized_new(Remote *remote)
{
    Seized *seized = g_new(Seized, 1);
    *seized =
        (Seized){remote, g_ptr_array_new_with_free_func(g_free), g_hash_table_new(NULL, NULL)};
    return seized;
}

bool thread_was_asleep(const SeizedThread *thread)
{
    return machine_will_restart(&thread->registers) || thread->restart.is_unfinished;
}

void seized_resume(Seized *seized, SeizedThread *thread)
{
    if (thread->stopped && !thread->in_group_stop)
        restart_resume(&thread->restart, TARGET(seized, thread), 0);
    if (thread->stopped)
        ptrace(thread->in_group_stop ? PTRACE_LISTEN : PTRACE_CONT, thread->tid, 0, 0);
    thread->stopped = thread->wanted = false;
}

void seized_resume_others(Seized *seized, const SeizedThread *kept)
{
    for (guint i = 0; i < seized->threads->len; i++)
        if (seized->threads->pdata[i] != kept)
            seized_resume(seized, seized->threads->pdata[i]);
}

static bool is_own_fault(pid_t tid, int number)
{
    siginfo_t info;
    return (number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
            number == SIGTRAP || number == SIGSYS) &&
           ptrace(PTRACE_GETSIGINFO, tid, 0, &info) == 0 && info.si_code > 0;
}

static void take_signal(const Seized *seized, SeizedThread *thread, int number)
{
    if (thread->borrowed && is_own_fault(thread->tid, number)) {
        thread->fault = number;
        thread->stopped = true;
        return;
    }
    if (!thread->borrowed)
        restart_resume(&thread->restart, TARGET(seized, thread), number);
    /* Any stop consumes a pending PTRACE_INTERRUPT. */
    if (thread->wanted)
        ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
    ptrace(thread->borrowed && !thread->wanted ? PTRACE_SYSCALL : PTRACE_CONT, thread->tid, 0,
           number);
}

static void take_status(Seized *seized, pid_t tid, int status)
{
    SeizedThread *thread = g_hash_table_lookup(seized->by_tid, GINT_TO_POINTER(tid));
    const int event = status >> 16, number = WSTOPSIG(status);
    /* A leader's exit is not reported while others live, so threads detach as they exit. */
    if (!thread || !WIFSTOPPED(status) || event == PTRACE_EVENT_EXIT) {
        ptrace(PTRACE_DETACH, tid, 0, 0);
        if (thread)
            thread->gone = true;
        g_hash_table_remove(seized->by_tid, GINT_TO_POINTER(tid));
        return;
    }
    if (!thread->borrowed)
        restart_hold(&thread->restart, TARGET(seized, thread));
    if (!machine_get(tid, &thread->registers))
        return;
    if (event != PTRACE_EVENT_STOP && number != SIGNAL_OF_SYSCALL) {
        take_signal(seized, thread, event ? 0 : number);
        return;
    }
    thread->stopped = true;
    if (event)
        thread->in_group_stop = number != SIGTRAP;
    if (!thread->wanted && !thread->borrowed)
        seized_resume(seized, thread);
}

bool seized_await(Seized *seized, const SeizedThread *thread, int64_t deadline_us)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    while (!thread || (!thread->stopped && !thread->gone)) {
        int status = 0;
        const pid_t tid = waitpid(-1, &status, __WALL | WNOHANG);
        const int64_t left_us = deadline_us - g_get_monotonic_time();
        if (tid > 0)
            take_status(seized, tid, status);
        else if (tid < 0 || left_us <= 0)
            return false;
        else
            sigtimedwait(
                &child, NULL,
                &(struct timespec){left_us / G_USEC_PER_SEC, left_us % G_USEC_PER_SEC * 1000});
    }
    return !thread->gone;
}

static void ask_to_stop(SeizedThread *thread)
{
    thread->wanted = true;
    if (!thread->stopped && !thread->gone)
        restart_interrupt(&thread->restart, thread->tid);
}

/* The leader is seized and stopped last, and let go first. A signal that the process ignores is
 * discarded unless the leader is traced, and wakes another thread only if the leader is stopped. */
static bool seize_new_threads(Seized *seized, GHashTable *exited, bool *found, GError **error)
{
    g_autoptr(GArray) tids = procfs_threads(seized->remote->pid);
    const int known = (int)seized->threads->len;
    for (guint i = tids->len; i-- > 0;) {
        const pid_t tid = g_array_index(tids, pid_t, i);
        if (g_hash_table_contains(seized->by_tid, GINT_TO_POINTER(tid)))
            continue;
        if (ptrace(PTRACE_SEIZE, tid, 0,
                   PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXIT | PTRACE_O_TRACEEXEC) != 0) {
            const int cause = errno;
            if (procfs_thread_lives(tid))
                return fail(error, "ptrace refuses its thread %d: %s; end any debugger or strace",
                            tid, g_strerror(cause));
            /* It may have created another thread before it exited. */
            *found |= g_hash_table_add(exited, GINT_TO_POINTER(tid));
            continue;
        }
        SeizedThread *thread = g_new0(SeizedThread, 1);
        thread->tid = tid;
        g_ptr_array_insert(seized->threads, known, thread);
        g_hash_table_insert(seized->by_tid, GINT_TO_POINTER(tid), thread);
        ask_to_stop(thread);
        *found = true;
    }
    return true;
}

/* Returns a thread that has not stopped in time, or NULL. */
static const SeizedThread *stop_known_threads(Seized *seized)
{
    GPtrArray *threads = seized->threads;
    const SeizedThread *late = NULL;
    const int64_t deadline_us = g_get_monotonic_time() + STOP_LIMIT_S * G_TIME_SPAN_SECOND;
    for (guint i = threads->len; i-- > 0;)
        if (!((SeizedThread *)threads->pdata[i])->wanted)
            ask_to_stop(threads->pdata[i]);
    for (guint i = threads->len; i-- > 0;) {
        const SeizedThread *thread = threads->pdata[i];
        if (!seized_await(seized, thread, deadline_us) && !thread->gone)
            late = thread;
        else if (thread->gone)
            g_ptr_array_remove_index(threads, i);
    }
    return late;
}

bool seized_stop(Seized *seized, GError **error)
{
    g_autoptr(GHashTable) exited = g_hash_table_new(NULL, NULL);
    stub_forget();
    /* The list of threads is complete only if it was read while all were stopped. */
    for (bool found = true; found;) {
        const SeizedThread *late = stop_known_threads(seized);
        if (late)
            return fail(error,
                        "its thread %d did not stop within %d s, as happens in a vfork or on a "
                        "slow disk; try again",
                        late->tid, STOP_LIMIT_S);
        found = false;
        if (!seize_new_threads(seized, exited, &found, error))
            return false;
    }
    if (seized->threads->len == 0)
        return fail(error, "it has exited");
    seized->remote->tid = ((SeizedThread *)seized->threads->pdata[0])->tid;
    return true;
}

void seized_free(Seized *seized)
{
    stop_known_threads(seized);
    for (guint i = 0; i < seized->threads->len; i++) {
        SeizedThread *thread = seized->threads->pdata[i];
        if (thread->in_group_stop)
            restart_cancel(&thread->restart, TARGET(seized, thread));
        else
            restart_resume(&thread->restart, TARGET(seized, thread), 0);
        ptrace(PTRACE_DETACH, thread->tid, 0, 0);
    }
    g_ptr_array_unref(seized->threads);
    g_hash_table_unref(seized->by_tid);
    g_free(seized);
}
