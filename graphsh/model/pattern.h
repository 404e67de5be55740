/* Selects invocations by pattern. */
#pragma once

#include "common/pattern.h"
#include "graphsh/model/graph.h"

/* The members that match; the caller frees the set. Names are tried once for each function, a
 * glob on the short name too. Fails only if a regular expression is too costly to match. */
Bitset *pattern_select(const Pattern *pattern, const Graph *graph, GError **error);

/* The same but, if none matches, tries the original names of the functions that have aliases. */
Bitset *pattern_select_or_original(const Pattern *pattern, const Graph *graph, GError **error);
