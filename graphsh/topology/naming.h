/* Gives abstract nodes names that tell them apart. doc/reference/topology.md has the order of the
 * clues. */
#pragma once

#include "graphsh/topology/node_table.h"
#include "graphsh/topology/tiers.h"

/* By node, all different. Reads all of `nodes` but their names. */
GPtrArray *naming_name_nodes(const Nodes *nodes, const TierRank *ranks, uint32_t depth);

/* Adds `name`, with " #2" and so on if it is there already, to `taken`, which comes from
 * naming_new_register() and owns the result. */
const char *naming_register(GHashTable *taken, const char *name);
GHashTable *naming_new_register(void);
