#include "graphsh/profile/finished_calls.h"

#include "graphsh/profile/processes.h"
#include "graphsh/profile/waiting.h"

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

Bitset *finished_calls_find(const CallTree *tree, const Bitset *calls)
{
    g_autofree TreeThreadId *leaders = processes_find_leaders(tree);
    g_autofree InvocationId *firsts =
        no_ids_new(tree_summary(tree)->threads); /* of each leader's process */
    BITSET_FOR_EACH(id, calls) {
        InvocationId *first = &firsts[leaders[tree_thread_of(tree, id)]];
        if (*first == NO_ID && tree_is_boundary(tree, id))
            *first = id;
    }

    Bitset *over = bitset_new(calls->size);
    g_autofree InvocationId *lasts = no_ids_new(tree_summary(tree)->threads);
    for (InvocationId id = 0; id < over->size; id++) {
        const TreeThreadId thread = tree_thread_of(tree, id);
        const InvocationId first = firsts[leaders[thread]];
        if (first == NO_ID || id > first)
            continue;
        lasts[thread] = id;
        if (id < first)
            bitset_add(over, id);
    }
    for (TreeThreadId id = 0; id < tree_summary(tree)->threads; id++)
        if (lasts[id] != NO_ID)
            spare_last_stack(tree, lasts[id], firsts[leaders[id]], over);
    return over;
}
