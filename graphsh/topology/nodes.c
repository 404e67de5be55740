#include "graphsh/topology/nodes.h"

#include "common/id_table.h"
#include "graphsh/topology/contexts.h"
#include "graphsh/topology/naming.h"

struct Nodes {
    Lives *lives;
    NodeId *of_life;
    GArray *all;
    GPtrArray *names;
};

static uint32_t count_creators(const Lives *lives, LifeId id)
{
    uint32_t count = 0;
    for (id = lives->all[id].becomes; count < NODES_MAX_DEPTH && lives->all[id].creator != NO_ID;
         count++)
        id = lives->all[id].creator;
    return count;
}

static void group_lives(Nodes *nodes, const uint64_t *keys, const Standing *standings)
{
    const Lives *lives = nodes->lives;
    g_autoptr(GHashTable) by_key = id_table_new();
    for (LifeId id = 0; id < lives->count; id++) {
        const Life *life = &lives->all[lives->all[id].becomes];
        nodes->of_life[id] = id_table_get(by_key, keys[id], 0);
        if (nodes->of_life[id] != NO_ID)
            continue;
        const Node node = {.key = keys[id],
                           .tier = standings[id].tier,
                           .generation = NODES_MAX_DEPTH,
                           .program = life->program,
                           .host = life->trace ? trace_host(life->trace)->name : ""};
        nodes->of_life[id] = g_array_append_val(nodes->all, node)->len - 1;
        id_table_set(by_key, keys[id], 0, nodes->of_life[id]);
    }
    for (LifeId id = 0; id < lives->count; id++) {
        Node *node = &g_array_index(nodes->all, Node, nodes->of_life[id]);
        const uint32_t generation = count_creators(lives, id);
        node->process = nodes->of_life[lives->all[id].leader];
        node->generation = MIN(node->generation, generation);
    }
}

Nodes *nodes_new(const CallTree *tree, const Channels *channels, uint32_t depth)
{
    Nodes *nodes = g_new(Nodes, 1);
    *nodes = (Nodes){.lives = lives_new(tree), .all = g_array_new(false, false, sizeof(Node))};
    nodes->of_life = g_new(NodeId, nodes->lives->count);
    g_autofree Standing *standings = tiers_find(nodes->lives, channels);
    g_autofree uint64_t *keys = contexts_find(nodes->lives, standings, depth);
    group_lives(nodes, keys, standings);
    nodes->names = naming_name_nodes(nodes, standings, depth);
    for (NodeId id = 0; id < nodes->all->len; id++)
        g_array_index(nodes->all, Node, id).name = nodes->names->pdata[id];
    return nodes;
}

void nodes_free(Nodes *nodes)
{
    if (!nodes)
        return;
    lives_free(nodes->lives);
    g_free(nodes->of_life);
    g_array_unref(nodes->all);
    g_ptr_array_unref(nodes->names);
    g_free(nodes);
}

uint32_t nodes_count(const Nodes *nodes)
{
    return nodes->all->len;
}

const Node *nodes_get(const Nodes *nodes, NodeId id)
{
    return &g_array_index(nodes->all, Node, id);
}

NodeId nodes_of(const Nodes *nodes, TreeThreadId thread)
{
    return nodes->of_life[nodes->lives->of_thread[thread]];
}

const Lives *nodes_lives(const Nodes *nodes)
{
    return nodes->lives;
}

NodeId nodes_of_life(const Nodes *nodes, LifeId life)
{
    return nodes->of_life[life];
}
