#include "graphsh/locks/deadlocks.h"

#include "graphsh/locks/deadlock_finders.h"

/* Such a cycle takes two processes, each of which held two locks at once, of which one at least lay
 * in no module. */
static bool may_cross_processes_unseen(Context *context)
{
    bool has_blind_trace = false;
    for (uint32_t i = 0; i < tree_trace_count(context->tree); i++)
        has_blind_trace |= !trace_knows_shared_memory(tree_trace(context->tree, i));
    if (!has_blind_trace)
        return false;
    g_autofree Hold *longest = g_new0(Hold, tree_summary(context->tree)->threads);
    g_autoptr(GHashTable) images = g_hash_table_new(NULL, NULL);
    const Objects *objects = context_objects(context);
    const Holds *holds = context_holds(context);
    bool has_blind_image = false;
    for (HoldId id = 0; id < holds_count(holds); id++) {
        const Hold hold = holds_get(holds, id), outer = longest[hold.thread];
        if (hold.end_ns > outer.end_ns)
            longest[hold.thread] = hold;
        if (outer.end_ns <= hold.start_ns || outer.lock == hold.lock ||
            (objects_is_static(objects, outer.lock) && objects_is_static(objects, hold.lock)))
            continue;
        const TreeThread *thread = tree_thread(context->tree, hold.thread);
        g_hash_table_add(images, (void *)thread_image(thread));
        has_blind_image |= !trace_knows_shared_memory(thread->trace);
    }
    return has_blind_image && g_hash_table_size(images) > 1;
}

Deadlocks *deadlocks_find(Context *context)
{
    Deadlocks *deadlocks = deadlocks_new();
    deadlocks_add_actual(deadlocks, context);
    deadlocks_add_orders(deadlocks, context);
    deadlocks->may_cross_processes = may_cross_processes_unseen(context);
    return deadlocks;
}
