/* Measures who exists in a graph and who talks to whom. doc/topology.md has the rules. */
#pragma once

#include "graphsh/causes/causes.h"
#include "graphsh/profile/weights.h"
#include "graphsh/topology/map.h"
#include "graphsh/topology/nodes.h"

typedef struct {
    const Graph *graph;
    const Channels *channels;
    const Causes *causes;
    uint32_t depth;         /* of contexts */
    const Weights *weights; /* one more figure for each node, or NULL */
} TopologyInput;

/* Takes linear time. */
Map *topology_measure(const TopologyInput *input);
