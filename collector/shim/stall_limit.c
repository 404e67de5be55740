#include "collector/shim/stall_limit.h"

#include "collector/os/clock.h"
#include "collector/os/procfs.h"
#include "preload/layout.h"

#include <unistd.h>

#define WHOLE_NS ((int64_t)(STALL_LIMIT_MS * NS_PER_MS))

/* A punctual round lengthens the wait by this many times its period. */
enum { RECOVERY = 4 };

uint64_t stall_limit_read_runnable_ns(void)
{
    uint64_t total_ns = 0;
    g_autoptr(GArray) tids = procfs_threads(getpid());
    for (guint i = 0; i < tids->len; i++) {
        g_autofree char *times =
            procfs_read("self/task/%d/schedstat", g_array_index(tids, pid_t, i));
        char *queued = NULL;
        if (!times)
            continue;
        total_ns += g_ascii_strtoull(times, &queued, 10);
        total_ns += g_ascii_strtoull(queued, NULL, 10);
    }
    return total_ns;
}

void stall_limit_note_round(StallLimit *limit, uint64_t period_ns, uint64_t now_ns,
                            RunnableClock *runnable)
{
    const int64_t elapsed_ns = limit->round_ns ? (int64_t)(now_ns - limit->round_ns) : 0;
    const int64_t late_ns = elapsed_ns - 2 * (int64_t)period_ns;
    int64_t change_ns = -RECOVERY * elapsed_ns;
    if (late_ns > 0) {
        const uint64_t runnable_ns = runnable();
        const int64_t excused_ns = MAX((int64_t)(runnable_ns - limit->runnable_ns), 0);
        /* One long pause, such as Ctrl-Z makes for the program too, takes no more than half. */
        change_ns = MIN(late_ns - excused_ns, WHOLE_NS / 2);
        limit->runnable_ns = runnable_ns;
    }
    limit->round_ns = now_ns;
    limit->spent_ns = CLAMP(limit->spent_ns + change_ns, 0, WHOLE_NS);
}

uint32_t stall_limit_ms(const StallLimit *limit)
{
    return (uint32_t)((WHOLE_NS - limit->spent_ns) / (int64_t)NS_PER_MS);
}
