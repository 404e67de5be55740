/* The abstract nodes, and the node that each task belongs to. nodes.h makes the table. */
#pragma once

#include "graphsh/topology/tasks.h"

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

typedef struct {
    Tasks *tasks;
    NodeId *of_task;
    GArray *all;      /* of Node */
    GPtrArray *names; /* owns the nodes' names */
} Nodes;

static inline uint32_t nodes_count(const Nodes *nodes)
{
    return nodes->all->len;
}

static inline const Node *nodes_get(const Nodes *nodes, NodeId id)
{
    return &g_array_index(nodes->all, Node, id);
}

/* Every thread has a node, even one from a text file. */
static inline NodeId nodes_of(const Nodes *nodes, TreeThreadId thread)
{
    return nodes->of_task[nodes->tasks->of_thread[thread]];
}
