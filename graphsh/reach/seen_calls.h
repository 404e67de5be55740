/* The frames of the loaded traces, placed in a scan's graph. */
#pragma once

#include "graphsh/model/tree.h"
#include "trace/scan.h"

/* How the scan accounts for a call that was seen. It may have gone on by tail calls. */
typedef enum { EDGE_IN_SCAN, EDGE_AT_UNRESOLVED, EDGE_MISSED, EDGE_FITS } EdgeFit;

typedef struct {
    ScanCallId call;       /* NO_ID if the scan has none there */
    ScanFunctionId caller; /* these two are NO_ID if the scan has no such function */
    ScanFunctionId callee;
    const char *caller_name, *callee_name;
    uint64_t address;
    EdgeFit fit;
    /* Of a boundary: what the trace says of it, and the call or tail call that names it, where
     * there is just one; or else `call`. */
    const TraceBoundary *boundary;
    ScanCallId site;
} SeenEdge;

typedef struct {
    FrameId parent;
    ScanFunctionId function; /* NO_ID if it is inlined, or not in the scan */
    uint32_t edge;           /* that leads to it, or NO_ID */
} SeenFrame;

typedef struct {
    GArray *edges;  /* SeenEdge, each once */
    GArray *frames; /* SeenFrame, of all traces; a parent precedes its children */
} SeenCalls;

SeenCalls seen_calls_find(const Scan *scan, const CallTree *tree);
void seen_calls_clear(SeenCalls *seen);
