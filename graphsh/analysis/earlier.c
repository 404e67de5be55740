#include "graphsh/analysis/earlier.h"

#include "graphsh/analysis/waiting.h"

typedef struct {
    TreeThreadId leader; /* the first thread of its process */
    InvocationId first;  /* of a leader: the first of the calls in its process, or NO_ID */
    InvocationId last;   /* its last invocation before that, or NO_ID */
} ThreadFacts;

static ThreadFacts *group_threads(const CallTree *tree)
{
    ThreadFacts *threads = g_new0(ThreadFacts, tree_summary(tree)->threads);
    g_autoptr(GHashTable) leaders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (TreeThreadId id = 0; id < tree_summary(tree)->threads; id++) {
        const TreeThread *thread = tree_thread(tree, id);
        char *process = g_strdup_printf("%p %u", (const void *)thread->trace, thread->pid);
        void *leader = GUINT_TO_POINTER(id);
        g_hash_table_lookup_extended(leaders, process, NULL, &leader);
        g_hash_table_insert(leaders, process, leader);
        threads[id] = (ThreadFacts){GPOINTER_TO_UINT(leader), NO_ID, NO_ID};
    }
    return threads;
}

/* A thread's last stack may have been open still, unless the trace says otherwise. */
static void spare_last_stack(const CallTree *tree, InvocationId last, InvocationId first,
                             Bitset *over)
{
    const TreeThread *thread = tree_thread(tree, tree_thread_of(tree, last));
    const uint64_t now_ns = tree_call(tree, first).start_ns;
    if (thread->trace && waiting_thread_end_ns(thread) < now_ns)
        return;
    for (InvocationId id = last; id != NO_ID; id = tree_parent_of(tree, id)) {
        const TreeCall call = tree_call(tree, id);
        if (!(call.flags & CALL_RETURNED) || call.end_ns > now_ns)
            bitset_remove(over, id);
    }
}

Bitset *earlier_find(const CallTree *tree, const Bitset *calls)
{
    g_autofree ThreadFacts *threads = group_threads(tree);
    BITSET_FOR_EACH(id, calls) {
        ThreadFacts *leader = &threads[threads[tree_thread_of(tree, id)].leader];
        if (leader->first == NO_ID && tree_is_boundary(tree, id))
            leader->first = id;
    }

    Bitset *over = bitset_new(calls->size);
    for (InvocationId id = 0; id < over->size; id++) {
        ThreadFacts *thread = &threads[tree_thread_of(tree, id)];
        const InvocationId first = threads[thread->leader].first;
        if (first == NO_ID || id > first)
            continue;
        thread->last = id;
        if (id < first)
            bitset_add(over, id);
    }
    for (TreeThreadId id = 0; id < tree_summary(tree)->threads; id++)
        if (threads[id].last != NO_ID)
            spare_last_stack(tree, threads[id].last, threads[threads[id].leader].first, over);
    return over;
}
