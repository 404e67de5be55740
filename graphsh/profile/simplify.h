/* Hides the members that say nothing of a graph's structure. Takes linear time. */
#pragma once

#include "graphsh/model/context.h"
#include "graphsh/model/graph.h"

/* Why a member stays. The first reason that applies counts. */
typedef enum {
    KEPT_HAND_OFF, /* an end of a link */
    KEPT_BOUNDARY, /* or another leaf, such as a sample's */
    KEPT_BRANCH,   /* it has several callees, unlocks aside, or is a C function that begins one */
    KEPT_CROSSING, /* it enters another library or class, or calls a boundary */
    KEPT_REASONS
} KeptReason;

typedef struct {
    uint32_t kept[KEPT_REASONS];
    uint32_t hidden;
    GArray *hidden_functions; /* UsageRow, the most frequent first; the caller frees it */
} Simplification;

Simplification simplify_graph(Graph *graph, Context *context);
