/* The operators. Each changes `graph` alone, which may be the same graph as `source`. */
#pragma once

#include "graphsh/model/graph.h"

#define ALL_STEPS UINT32_MAX

/* These three also give `graph` the hidden set and the links of `source`. */
void graph_gain(Graph *graph, const Graph *source, const Bitset *gained);
/* Gains what lies at most `steps` below, or above, those of its members that are in `source`. */
void graph_extend_forward(Graph *graph, const Graph *source, uint32_t steps);
void graph_extend_backward(Graph *graph, const Graph *source, uint32_t steps);

/* The callees of a lost member become roots; those of a hidden one move up. */
void graph_lose(Graph *graph, const Bitset *lost);
void graph_keep(Graph *graph, const Bitset *kept);
void graph_hide(Graph *graph, const Bitset *hidden);

void graph_assign(Graph *graph, const Graph *source);
