#include "collector/breakpoints/keeper/waits.h"

#include "collector/breakpoints/keeper/task.h"

#include <time.h>

/* With many threads the looks come less often, so that they take a fixed share of a processor. */
enum { LEAST_INTERVAL_US = 20000, INTERVAL_PER_COST = 100 };

static int64_t processor_time_us(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * G_USEC_PER_SEC + time.tv_nsec / 1000;
}

int waits_look(void)
{
    static int64_t next_us;
    if (g_get_monotonic_time() >= next_us) {
        const int64_t began_us = processor_time_us();
        g_autoptr(GList) tasks = tasks_list();
        for (const GList *item = tasks; item; item = item->next) {
            Task *task = item->data;
            if (!task->space->lifted)
                restart_anticipate(&task->restart, TASK_TARGET(task));
        }
        const int64_t cost_us = processor_time_us() - began_us;
        next_us = g_get_monotonic_time() + MAX(LEAST_INTERVAL_US, cost_us * INTERVAL_PER_COST);
    }
    return (int)(MAX(next_us - g_get_monotonic_time(), 0) / G_TIME_SPAN_MILLISECOND) + 1;
}
