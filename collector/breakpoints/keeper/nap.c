#include "collector/breakpoints/keeper/nap.h"

#include "collector/capture/procfs.h"

#include <sched.h>
#include <sys/syscall.h>

enum { TIMEOUT_POSITION = 3, MARGIN_MS = 2 };

static bool is_epoll(long number)
{
    return number == SYS_epoll_wait || number == SYS_epoll_pwait;
}

/* The whole part of a figure in a thread's scheduler statistics, or -1. */
static int64_t statistic(const char *text, const char *name)
{
    const char *line = text ? strstr(text, name) : NULL;
    const char *colon = line ? strchr(line, ':') : NULL;
    return colon ? g_ascii_strtoll(colon + 1, NULL, 10) : -1;
}

static int last_processor(pid_t tid)
{
    enum { AFTER_NAME = 37 };
    g_autofree char *stat = procfs_read("%d/stat", tid);
    g_auto(GStrv) fields = g_strsplit(stat ? strrchr(stat, ')') : "", " ", -1);
    return g_strv_length(fields) > AFTER_NAME ? (int)g_ascii_strtoll(fields[AFTER_NAME], NULL, 10)
                                              : -1;
}

/* Each processor's scheduler has a clock of its own, which only a thread that runs there can read.
 * Moving there is slow, so a reading is used for a while; being old only makes a nap seem shorter.
 */
static int64_t processor_clock_ms(int processor)
{
    static struct {
        int64_t clock_ms, until_us;
    } readings[CPU_SETSIZE];
    cpu_set_t allowed, there;
    if (processor < 0 || processor >= CPU_SETSIZE)
        return -1;
    if (g_get_monotonic_time() < readings[processor].until_us)
        return readings[processor].clock_ms;
    CPU_ZERO(&there);
    CPU_SET((size_t)processor, &there);
    if (sched_getaffinity(0, sizeof allowed, &allowed) ||
        sched_setaffinity(0, sizeof there, &there))
        return -1;
    g_autofree char *own = procfs_read("thread-self/sched");
    sched_setaffinity(0, sizeof allowed, &allowed);
    readings[processor].until_us = g_get_monotonic_time() + 10 * G_TIME_SPAN_MILLISECOND;
    return readings[processor].clock_ms = statistic(own, "\nse.exec_start");
}

Nap nap_measure(pid_t tid)
{
    g_autofree char *call = procfs_read("%d/syscall", tid);
    g_auto(GStrv) words = g_strsplit(call ?: "", " ", -1);
    if (g_strv_length(words) <= TIMEOUT_POSITION + 1 ||
        !is_epoll(g_ascii_strtoll(words[0], NULL, 10)) ||
        (int)g_ascii_strtoull(words[TIMEOUT_POSITION + 1], NULL, 16) <= MARGIN_MS)
        return (Nap){0};
    g_autofree char *its = procfs_read("%d/sched", tid);
    const int64_t last_ran_ms = statistic(its, "\nse.exec_start");
    const int64_t slept_ms = processor_clock_ms(last_processor(tid)) - last_ran_ms - MARGIN_MS;
    return (Nap){last_ran_ms > 0 ? MAX(slept_ms, 0) : 0, statistic(its, "\nnr_voluntary_switches")};
}

/* Code that makes its own system calls may use the timeout's register again. */
static bool is_in_libc(pid_t tid, uint64_t pc)
{
    g_autofree char *maps = procfs_read("%d/maps", tid);
    g_auto(GStrv) lines = g_strsplit(maps ?: "", "\n", -1);
    for (char **line = lines; *line; line++) {
        char *rest = NULL;
        const uint64_t start = g_ascii_strtoull(*line, &rest, 16);
        if (*rest == '-' && pc >= start && pc < g_ascii_strtoull(rest + 1, NULL, 16))
            return strstr(rest, "/libc.so.6") != NULL;
    }
    return false;
}

void nap_deduct(Nap nap, pid_t tid, Registers *registers)
{
    const int timeout_ms = (int)machine_syscall_argument(registers, TIMEOUT_POSITION);
    if (!nap.slept_ms || !is_epoll(machine_syscall(registers)) || timeout_ms <= 0)
        return;
    /* With any switch but the one for this stop, it may be another call. */
    g_autofree char *its = procfs_read("%d/sched", tid);
    if (statistic(its, "\nnr_voluntary_switches") == nap.switches + 1 &&
        is_in_libc(tid, machine_pc(registers)))
        machine_set_syscall_timeout(registers, (uint64_t)MAX(timeout_ms - nap.slept_ms, 1));
}
