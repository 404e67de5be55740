#include "graphsh/topology/nodes.h"

#include "common/id_table.h"
#include "graphsh/topology/creation_contexts.h"
#include "graphsh/topology/naming.h"

static uint32_t count_creators(const Tasks *tasks, TaskId id)
{
    uint32_t count = 0;
    for (id = tasks->all[id].becomes; count < NODES_MAX_DEPTH && tasks->all[id].creator != NO_ID;
         count++)
        id = tasks->all[id].creator;
    return count;
}

static void group_tasks(Nodes *nodes, const uint64_t *keys, const TierRank *ranks)
{
    const Tasks *tasks = nodes->tasks;
    g_autoptr(GHashTable) by_key = id_table_new();
    for (TaskId id = 0; id < tasks->count; id++) {
        const Task *task = &tasks->all[tasks->all[id].becomes];
        nodes->of_task[id] = id_table_get(by_key, keys[id], 0);
        if (nodes->of_task[id] != NO_ID)
            continue;
        const Node node = {.key = keys[id],
                           .tier = ranks[id].tier,
                           .generation = NODES_MAX_DEPTH,
                           .program = task->program,
                           .host = task->trace ? trace_host(task->trace)->name : ""};
        nodes->of_task[id] = g_array_append_val(nodes->all, node)->len - 1;
        id_table_set(by_key, keys[id], 0, nodes->of_task[id]);
    }
    for (TaskId id = 0; id < tasks->count; id++) {
        Node *node = &g_array_index(nodes->all, Node, nodes->of_task[id]);
        const uint32_t generation = count_creators(tasks, id);
        node->process = nodes->of_task[tasks->all[id].leader];
        node->generation = MIN(node->generation, generation);
    }
}

Nodes *nodes_new(const CallTree *tree, const Channels *channels, uint32_t depth)
{
    Nodes *nodes = g_new(Nodes, 1);
    *nodes = (Nodes){.tasks = tasks_new(tree), .all = ARRAY_OF(Node)};
    nodes->of_task = g_new(NodeId, nodes->tasks->count);
    g_autofree TierRank *ranks = tiers_find(nodes->tasks, channels);
    g_autofree uint64_t *keys = creation_contexts_find(nodes->tasks, ranks, depth);
    group_tasks(nodes, keys, ranks);
    nodes->names = naming_name_nodes(nodes, ranks, depth);
    for (NodeId id = 0; id < nodes->all->len; id++)
        g_array_index(nodes->all, Node, id).name = nodes->names->pdata[id];
    return nodes;
}

void nodes_free(Nodes *nodes)
{
    if (!nodes)
        return;
    tasks_free(nodes->tasks);
    g_free(nodes->of_task);
    g_array_unref(nodes->all);
    g_ptr_array_unref(nodes->names);
    g_free(nodes);
}
