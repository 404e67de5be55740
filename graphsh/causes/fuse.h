/* The fuse operator: links effects to their causes. */
#pragma once

#include "graphsh/causes/causes.h"
#include "graphsh/model/graph.h"

typedef struct {
    uint32_t linked, unpaired;
} FuseResult;

/* `from` and `to` are members of `graph`. */
FuseResult fuse_graph(Graph *graph, const Bitset *from, const Bitset *to, const Causes *causes);
