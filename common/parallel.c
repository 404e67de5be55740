#include "common/parallel.h"

#include <glib.h>
#include <sched.h>
#include <stdatomic.h>

typedef struct {
    _Atomic uint32_t next;
    uint32_t count;
    void (*run)(void *data, uint32_t index);
    void *data;
} Jobs;

static void *work(void *shared)
{
    Jobs *jobs = shared;
    for (uint32_t index; (index = atomic_fetch_add(&jobs->next, 1)) < jobs->count;)
        jobs->run(jobs->data, index);
    return NULL;
}

uint32_t parallel_processors(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (uint32_t)CPU_COUNT(&allowed)
                                                               : g_get_num_processors();
}

void parallel_for(uint32_t count, uint32_t most_threads, void (*run)(void *data, uint32_t index),
                  void *data)
{
    Jobs jobs = {0, count, run, data};
    const uint32_t wanted = MIN(count, MIN(most_threads, parallel_processors()));
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    for (GThread *thread;
         threads->len + 1 < wanted && (thread = g_thread_try_new("worker", work, &jobs, NULL));)
        g_ptr_array_add(threads, thread);
    work(&jobs);
    for (guint i = 0; i < threads->len; i++)
        g_thread_join(threads->pdata[i]);
}

typedef struct {
    uint64_t count;
    uint32_t parts;
    void (*run)(void *data, ParallelPart part);
    void *data;
} Division;

static void run_part(void *data, uint32_t index)
{
    const Division *division = data;
    const ParallelPart part = {index, (uint32_t)(division->count * index / division->parts),
                               (uint32_t)(division->count * (index + 1) / division->parts)};
    division->run(division->data, part);
}

uint32_t parallel_divide(uint32_t count, uint32_t least, void (*run)(void *data, ParallelPart part),
                         void *data)
{
    const uint32_t parts = CLAMP(count / least, 1, PARALLEL_MOST_PARTS);
    parallel_for(parts, parts, run_part, &(Division){count, parts, run, data});
    return parts;
}
