#include "collector/ptrace/sleep.h"

#include "collector/os/procfs.h"

#include <sched.h>

enum { MARGIN_MS = 2 };

/* The whole part of a figure in a thread's scheduler statistics, or -1. */
static int64_t statistic(const char *text, const char *name)
{
    const char *line = text ? strstr(text, name) : NULL;
    const char *colon = line ? strchr(line, ':') : NULL;
    return colon ? g_ascii_strtoll(colon + 1, NULL, 10) : -1;
}

/* Each processor's scheduler has a clock of its own, which only a thread that runs there can read.
 * Moving there is slow, so a reading is used for a while; being old only makes a sleep seem
 * shorter. */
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

Sleep sleep_measure(pid_t tid)
{
    g_autofree char *its = procfs_read("%d/sched", tid);
    const int64_t last_ran_ms = statistic(its, "\nse.exec_start");
    const int64_t slept_ms =
        processor_clock_ms((int)procfs_stat_field(tid, STAT_PROCESSOR)) - last_ran_ms - MARGIN_MS;
    if (last_ran_ms <= 0 || slept_ms <= 0)
        return (Sleep){0};
    return (Sleep){g_get_monotonic_time() - slept_ms * G_TIME_SPAN_MILLISECOND,
                   statistic(its, "\nnr_voluntary_switches")};
}

int64_t sleep_start_us(Sleep sleep, pid_t tid)
{
    /* After any context switch but this stop's, it may be in another call. */
    g_autofree char *its = sleep.since_us ? procfs_read("%d/sched", tid) : NULL;
    return its && statistic(its, "\nnr_voluntary_switches") == sleep.switches + 1
               ? sleep.since_us
               : g_get_monotonic_time();
}
