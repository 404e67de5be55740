/* The loaded scan, with what the traces beside it add: their names, and the calls that they saw. */
#pragma once

#include "common/pattern.h"
#include "graphsh/model/context.h"
#include "graphsh/reach/seen_calls.h"

typedef struct StaticGraph StaticGraph;

/* Fails, with advice, if no scan is loaded. Borrowed from the context. */
const StaticGraph *static_graph_of(Context *context, GError **error);

const Scan *static_graph_scan(const StaticGraph *graph);
const SeenCalls *static_graph_seen(const StaticGraph *graph);

/* As the traces show it, if they have it. */
const char *static_graph_name(const StaticGraph *graph, ScanFunctionId function);

/* "::worker+0x1c", for g_free(). */
char *static_graph_place(const StaticGraph *graph, ScanFunctionId function, uint64_t address);

/* ScanFunctionId, for g_array_unref(). It fails if the pattern is malformed or matches none. */
GArray *static_graph_match(const StaticGraph *graph, const char *pattern, GError **error);
