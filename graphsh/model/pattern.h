/* NAME['tTHREAD-SEQUENCE][@MODULE], each part a glob, or /regex/ for the whole label. */
#pragma once

#include "graphsh/model/graph.h"

typedef struct Pattern Pattern;

Pattern *pattern_parse(const char *text, GError **error);
void pattern_free(Pattern *pattern);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pattern, pattern_free)

/* The members that match; the caller frees the set. Names are tried once for each function.
 * Fails only if a regular expression is too costly to match. */
Bitset *pattern_select(const Pattern *pattern, const Graph *graph, GError **error);
