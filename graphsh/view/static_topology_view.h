/* The topology view of a scan. */
#pragma once

#include "graphsh/topology/static_nodes.h"

#include <jansson.h>

/* With `marks_unseen`, the nodes that no trace has are faint. */
json_t *static_topology_view_build(const StaticGraph *graph, const GArray *nodes,
                                   bool marks_unseen);
