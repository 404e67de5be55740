#include "collector/breakpoints/keeper/task.h"

static GHashTable *tasks(void)
{
    static GHashTable *by_tid;
    if (!by_tid)
        by_tid = g_hash_table_new(NULL, NULL);
    return by_tid;
}

Task *task_new(pid_t pid, pid_t tid, Traps *traps)
{
    Task *task = g_new(Task, 1);
    *task = (Task){.pid = pid, .tid = tid, .traps = traps};
    g_hash_table_insert(tasks(), GINT_TO_POINTER(tid), task);
    return task;
}

Task *task_find(pid_t tid)
{
    return g_hash_table_lookup(tasks(), GINT_TO_POINTER(tid));
}

void task_free(Task *task)
{
    g_hash_table_remove(tasks(), GINT_TO_POINTER(task->tid));
    sigtrap_clear(&task->sigtrap);
    traps_unref(task->traps);
    g_free(task);
}

GList *tasks_list(void)
{
    return g_hash_table_get_values(tasks());
}
