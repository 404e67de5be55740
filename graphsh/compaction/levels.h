/* Changes the levels at which a graph's places are shown. */
#pragma once

#include "common/pattern.h"
#include "graphsh/model/graph.h"

typedef enum {
    CHANGE_EXPAND,
    CHANGE_COLLAPSE,
    /* Also collapses the neighbours under the same outer name, however far they are expanded. */
    CHANGE_COLLAPSE_WHOLE,
} LevelChange;

typedef struct {
    uint32_t matched, moved; /* boxes */
} ChangeCounts;

/* Every invocation gets the level, so that members gained later have it too. */
void levels_set(Graph *graph, uint8_t level);

/* Moves the boxes that match by one level. Fails only if a regular expression is too costly. */
bool levels_change(Graph *graph, const Pattern *pattern, LevelChange change, ChangeCounts *counts,
                   GError **error);
