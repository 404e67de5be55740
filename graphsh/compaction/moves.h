/* Changes the levels at which a graph's places are shown. */
#pragma once

#include "common/pattern.h"
#include "graphsh/model/graph.h"

typedef enum {
    MOVE_EXPAND,
    MOVE_COLLAPSE,
    /* With the box go its neighbours under the same outer name, however far they are open. */
    MOVE_COLLAPSE_WHOLE,
} Move;

typedef struct {
    uint32_t matched, moved; /* boxes */
} MoveCounts;

/* Every invocation gets the level, so that members gained later have it too. */
void moves_set_level(Graph *graph, uint8_t level);

/* Moves the boxes that match by one level. Fails only if a regular expression is too costly. */
bool moves_apply(Graph *graph, const Pattern *pattern, Move move, MoveCounts *counts,
                 GError **error);
