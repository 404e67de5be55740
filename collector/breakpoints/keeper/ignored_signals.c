#include "collector/breakpoints/keeper/ignored_signals.h"

#include "collector/os/procfs.h"

#include <sys/ptrace.h>
#include <time.h>

/* With many threads the scans are rarer, so that they take a fixed share of a processor. */
enum { LEAST_INTERVAL_US = 20000, INTERVAL_PER_COST = 100 };

enum { FOLLOWED_FOR_US = G_USEC_PER_SEC };

static int64_t processor_time_us(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * G_USEC_PER_SEC + time.tv_nsec / 1000;
}

int ignored_signals_scan(void)
{
    static int64_t next_us, former_cost_us;
    if (g_get_monotonic_time() >= next_us) {
        const int64_t began_us = processor_time_us();
        TASKS_FOR_EACH(task) {
            if (!task->traps->removed)
                restart_anticipate(&task->restart, TASK_TARGET(task));
        }
        const int64_t cost_us = processor_time_us() - began_us;
        /* Interrupts and page faults make single scans seem costly, and those must leave no gap. */
        next_us = g_get_monotonic_time() +
                  MAX(LEAST_INTERVAL_US, MIN(cost_us, former_cost_us) * INTERVAL_PER_COST);
        former_cost_us = cost_us;
    }
    return (int)(MAX(next_us - g_get_monotonic_time(), 0) / G_TIME_SPAN_MILLISECOND) + 1;
}

static bool is_ignored(pid_t tid, int number)
{
    if (number == SIGCHLD || number == SIGWINCH || number == SIGURG || number == SIGCONT)
        return !procfs_has_signal(tid, "SigCgt", number);
    /* SIGPIPE goes to the thread that caused it, so no other is woken. */
    return number != SIGPIPE && procfs_has_signal(tid, "SigIgn", number);
}

static bool will_take_ignored_signal(pid_t tid)
{
    siginfo_t info;
    uint64_t blocked = 0;
    for (struct __ptrace_peeksiginfo_args place = {.flags = PTRACE_PEEKSIGINFO_SHARED, .nr = 1};
         ptrace(PTRACE_PEEKSIGINFO, tid, &place, &info) == 1 && place.off < NSIG; place.off++)
        if (ptrace(PTRACE_GETSIGMASK, tid, sizeof blocked, &blocked) == 0 &&
            !(blocked >> (info.si_signo - 1) & 1) && is_ignored(tid, info.si_signo))
            return true;
    return false;
}

void ignored_signals_notice(Task *task, int signal_number)
{
    if (task->traps->removed || !((signal_number && is_ignored(task->tid, signal_number)) ||
                                  will_take_ignored_signal(task->tid)))
        return;
    TASKS_FOR_EACH(thread) {
        if (thread == task || thread->pid != task->pid)
            continue;
        /* A thread that was woken cannot leave the kernel while its signal is still queued. */
        if (!thread->restart.following && !ignored_signals_arrive(thread))
            restart_interrupt(&thread->restart, thread->tid);
        thread->followed_until_us = task->followed_until_us =
            g_get_monotonic_time() + FOLLOWED_FOR_US;
    }
}

bool ignored_signals_arrive(const Task *task)
{
    return task->followed_until_us && g_get_monotonic_time() < task->followed_until_us;
}
