/* Bounds a function's loops, and the arguments of its calls.   */
#pragma once

#include "collector/loops/callee_changes.h"
#include "collector/loops/flow_graph.h"

#include <glib.h>

/* Appends the function's summary, as trace/summary.h encodes it. */
void summarise_function(const FlowGraph *graph, CalleeChanges *changes, GByteArray *out);
