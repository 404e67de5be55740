/* The functions that some others can lead to, each by its surest and then its shortest path. libc
 * is not entered, as it is not by a recording: its boundaries are where paths end. */
#pragma once

#include "graphsh/reach/static_graph.h"

/* The least sure kind of step on a path. */
typedef enum {
    WAY_DIRECT,      /* a call, a tail call, or the start of a thread */
    WAY_KNOWN,       /* through a pointer: a callback given to libc, or a call that a trace has */
    WAY_VIRTUAL,     /* a virtual call */
    WAY_ANY_POINTER, /* an unresolved call, which may lead to any function whose address is taken */
    WAY_NONE,
} Way;

typedef struct {
    ScanCallId call; /* that leads to the function; NO_ID for a root */
    uint8_t way;     /* of the whole path */
    uint8_t step;    /* Way, of that call alone */
} Arrival;

typedef struct {
    Arrival *arrivals;           /* by function */
    GArray *reached;             /* ScanFunctionId, the surest first */
    uint32_t unresolved;         /* calls, in the functions that are reached without passing one */
    ScanCallId first_unresolved; /* or NO_ID */
} Paths;

/* `roots` is ScanFunctionId. */
Paths *paths_find(const StaticGraph *graph, const GArray *roots, bool enters_threads);
void paths_free(Paths *paths);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Paths, paths_free)

/* ScanFunctionId, from a root to `function`, for g_array_unref(). */
GArray *paths_to(const Paths *paths, const Scan *scan, ScanFunctionId function);
