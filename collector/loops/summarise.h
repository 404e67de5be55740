/* Bounds a function's loops, and the arguments of its calls.   */
#pragma once

#include "collector/loops/callee_changes.h"
#include "collector/loops/flow_graph.h"
#include "collector/symbols/names.h"

#include <glib.h>

/* Appends the function's summary, as trace/summary.h encodes it. With NULL for `names`, no DWARF is
 * read. */
void summarise_function(const FlowGraph *graph, CalleeChanges *changes, Names *names,
                        GByteArray *out);
