/* Operators on whole stacks. A stack ends at a call or a sample, and runs up from there by links
 * and tree parents, through members and hidden invocations alike. The hidden invocations of a lost
 * stack are lost with it, so that their weight goes to no caller. All take linear time. */
#pragma once

#include "graphsh/model/graph.h"

/* Keeps, or loses, the stacks that pass through those of `through` that are members. */
void graph_keep_stacks(Graph *graph, const Bitset *through);
void graph_drop_stacks(Graph *graph, const Bitset *through);

/* Loses `ended`, and their callers that end no stack, but for what leads to a stack that stays. */
void graph_drop_ended(Graph *graph, const Bitset *ended);
