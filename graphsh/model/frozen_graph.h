/* A graph as it once was. Versions of one variable share the sets that did not change. */
#pragma once

#include "graphsh/model/graph.h"

typedef struct FrozenGraph FrozenGraph;

/* `earlier`, which may be NULL, is what to share with. */
FrozenGraph *graph_freeze(const Graph *graph, const FrozenGraph *earlier);
Graph *frozen_graph_thaw(const FrozenGraph *frozen);
void frozen_graph_free(FrozenGraph *frozen);

/* Whether they are the same graph, given that one was the other's `earlier`. Either may be NULL. */
bool frozen_graph_is_same(const FrozenGraph *a, const FrozenGraph *b);
uint32_t frozen_graph_count(const FrozenGraph *frozen); /* of members */
