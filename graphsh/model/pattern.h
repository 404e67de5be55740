/* Selects invocations by pattern. */
#pragma once

#include "collector/trace/pattern.h"
#include "graphsh/model/graph.h"

/* The members that match; the caller frees the set. Names are tried once for each function.
 * Fails only if a regular expression is too costly to match. */
Bitset *pattern_select(const Pattern *pattern, const Graph *graph, GError **error);
