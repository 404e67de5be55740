#include "graphsh/profile/processes.h"

#include "common/id_table.h"

TreeThreadId *processes_find_leaders(const CallTree *tree)
{
    TreeThreadId *leaders = g_new(TreeThreadId, tree_summary(tree)->threads);
    g_autoptr(GHashTable) known = id_table_new();
    for (TreeThreadId id = 0; id < tree_summary(tree)->threads; id++) {
        const TreeThread *thread = tree_thread(tree, id);
        const uint64_t file = thread->trace ? (uintptr_t)thread->trace : thread->import;
        leaders[id] = id_table_get(known, file, thread->pid);
        if (leaders[id] == NO_ID) {
            leaders[id] = id;
            id_table_set(known, file, thread->pid, id);
        }
    }
    return leaders;
}
