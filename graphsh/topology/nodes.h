/* Abstract nodes: the threads and processes that were made in one context. doc/topology.md has the
 * rules. They are found from everything loaded, so no filter changes a thread's node or its name.
 * In a command:
 *
 *     g_autoptr(Nodes) nodes = nodes_new(tree, shell_channels(shell), NODES_DEFAULT_DEPTH);
 *     nodes_get(nodes, nodes_of(nodes, tree_thread_of(tree, id)))->name
 */
#pragma once

#include "graphsh/causes/channels.h"
#include "graphsh/topology/lives.h"

enum { NODES_DEFAULT_DEPTH = 2, NODES_MAX_DEPTH = 64 };

typedef struct Nodes Nodes;
typedef uint32_t NodeId; /* from 0, in order of first thread */

typedef struct {
    const char *name;    /* no other node has it */
    uint64_t key;        /* of its context: the same in another run of the same programs */
    NodeId process;      /* the node of its processes' first threads, which may be itself */
    uint32_t tier;       /* of its trace: 0 for a client, 1 for its server, and so on */
    uint32_t generation; /* the fewest creators above any of its threads, up to NODES_MAX_DEPTH */
    const char *program; /* without its folder, or "" */
    const char *host;    /* or "" */
} Node;

/* `depth` is how many creating stacks make a context: the thread's, its creator's, and so on. Takes
 * linear time. The tree outlives the result, which has the aliases that were in force. */
Nodes *nodes_new(const CallTree *tree, const Channels *channels, uint32_t depth);
void nodes_free(Nodes *nodes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Nodes, nodes_free)

uint32_t nodes_count(const Nodes *nodes);
const Node *nodes_get(const Nodes *nodes, NodeId id);
/* Every thread has a node, even one from a text file. Takes constant time. */
NodeId nodes_of(const Nodes *nodes, TreeThreadId thread);

/* The same for threads that made no call as well. */
const Lives *nodes_lives(const Nodes *nodes);
NodeId nodes_of_life(const Nodes *nodes, LifeId life);
