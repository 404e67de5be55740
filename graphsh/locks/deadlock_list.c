#include "graphsh/locks/deadlock_list.h"

static void clear_deadlock(void *data)
{
    Deadlock *deadlock = data;
    g_array_unref(deadlock->steps);
    g_array_unref(deadlock->behind);
}

Deadlock *deadlocks_add(Deadlocks *deadlocks, DeadlockKind kind)
{
    const Deadlock deadlock = {
        kind, ARRAY_OF(DeadlockStep), ARRAY_OF(TreeThreadId), deadlocks->list->len, NO_ID, false};
    g_array_append_val(deadlocks->list, deadlock);
    return &g_array_index(deadlocks->list, Deadlock, deadlock.sample);
}

Deadlocks *deadlocks_new(void)
{
    Deadlocks *deadlocks = g_new0(Deadlocks, 1);
    deadlocks->list = ARRAY_OF(Deadlock);
    deadlocks->unexplained = ARRAY_OF(InvocationId);
    g_array_set_clear_func(deadlocks->list, clear_deadlock);
    return deadlocks;
}

void deadlocks_free(Deadlocks *deadlocks)
{
    g_array_unref(deadlocks->list);
    g_array_unref(deadlocks->unexplained);
    g_free(deadlocks);
}

const char *deadlock_kind_name(DeadlockKind kind)
{
    static const char *const names[] = {"cycle", "self", "abandoned", "forked", "order"};
    return names[kind];
}
