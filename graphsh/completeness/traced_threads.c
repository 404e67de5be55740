#include "graphsh/completeness/traced_threads.h"

#include "common/id_table.h"

TracedThreads traced_threads_index(const CallTree *tree)
{
    TracedThreads threads = {g_ptr_array_new(), id_table_new()};
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (TreeThreadId id = 0; id < tree_summary(tree)->threads; id++) {
        const TreeThread *thread = tree_thread(tree, id);
        id_table_set(threads.ids, (uintptr_t)thread->trace, thread->trace_thread, id);
        if (thread->trace && g_hash_table_add(seen, (void *)thread->trace))
            g_ptr_array_add(threads.traces, (void *)thread->trace);
    }
    return threads;
}

void traced_threads_clear(TracedThreads *threads)
{
    g_ptr_array_unref(threads->traces);
    g_hash_table_unref(threads->ids);
}

TreeThreadId traced_threads_find(const TracedThreads *threads, const Trace *trace, ThreadId thread)
{
    return id_table_get(threads->ids, (uintptr_t)trace, thread);
}
