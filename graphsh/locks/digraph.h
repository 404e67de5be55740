/* A directed graph over dense ids, and its strongly connected components. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    uint32_t from, to;
} Arc;

typedef struct {
    uint32_t nodes;
    uint32_t *starts;  /* by node, and one more: where its part of `targets` starts */
    uint32_t *targets; /* each node's in the order given */
} Digraph;

Digraph *digraph_new(uint32_t nodes, const GArray *arcs);
void digraph_free(Digraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Digraph, digraph_free)

/* By node: a number below the count of nodes, which is the same for two nodes exactly if each
 * leads to the other. Takes linear time. The caller frees it. */
uint32_t *digraph_components(const Digraph *graph);
