#include "collector/ptrace/stops.h"

#include <glib.h>

/* waitpid favours the same threads each time, so all that are ready are taken in one go. */
static GQueue turns = G_QUEUE_INIT; /* tids */
static GHashTable *statuses;

/* A thread's later status replaces its earlier one: it was killed, or its id went to an exec. */
void stops_put_back(Stop stop)
{
    if (!statuses)
        statuses = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    stop.heard_us = (uint64_t)g_get_monotonic_time();
    if (g_hash_table_insert(statuses, GINT_TO_POINTER(stop.tid), g_memdup2(&stop, sizeof stop)))
        g_queue_push_tail(&turns, GINT_TO_POINTER(stop.tid));
}

static bool take(pid_t tid, Stop *stop)
{
    g_autofree void *kept = NULL;
    if (!statuses || !g_hash_table_steal_extended(statuses, GINT_TO_POINTER(tid), NULL, &kept))
        return false;
    g_queue_remove(&turns, GINT_TO_POINTER(tid));
    *stop = *(Stop *)kept;
    return true;
}

bool stops_next(Stop *stop)
{
    if (g_queue_is_empty(&turns))
        while ((stop->tid = waitpid(-1, &stop->status, __WALL | WNOHANG)) > 0)
            stops_put_back(*stop);
    return take(GPOINTER_TO_INT(g_queue_peek_head(&turns)), stop);
}

/* waitpid(tid) could hang: a leader's exit is reported only after the other threads'. */
Stop stops_await(pid_t tid)
{
    Stop stop;
    while (!take(tid, &stop)) {
        stop.tid = waitpid(-1, &stop.status, __WALL);
        if (stop.tid < 0)
            return (Stop){.tid = tid, .status = W_EXITCODE(0, SIGKILL)};
        stops_put_back(stop);
    }
    return stop;
}

int stop_cause(Stop stop)
{
    siginfo_t info = {0};
    ptrace(PTRACE_GETSIGINFO, stop.tid, 0, &info);
    return info.si_code;
}
