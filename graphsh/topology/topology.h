/* Measures who exists in a graph and who talks to whom. doc/reference/topology.md has the rules. */
#pragma once

#include "graphsh/causes/causes.h"
#include "graphsh/profile/weights.h"
#include "graphsh/topology/map.h"
#include "graphsh/topology/nodes.h"

/* `depth` is that of creation contexts. `weights`, unless NULL, gives each node one more figure.
 * This takes linear time. */
Map *topology_measure(Context *context, const Graph *graph, uint32_t depth, const Weights *weights);
