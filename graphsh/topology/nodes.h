/* Abstract nodes: the threads and processes that were made in one context.
 * doc/reference/topology.md has the rules. They are found from everything loaded, so no filter
 * changes a thread's node or its name. */
#pragma once

#include "graphsh/causes/channels.h"
#include "graphsh/topology/node_table.h"

enum { NODES_DEFAULT_DEPTH = 2, NODES_MAX_DEPTH = 64 };

/* `depth` is how many creating stacks make a context: the thread's, its creator's, and so on. Takes
 * linear time. The tree outlives the result, which has the aliases that were in force. */
Nodes *nodes_new(const CallTree *tree, const Channels *channels, uint32_t depth);
void nodes_free(Nodes *nodes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Nodes, nodes_free)
