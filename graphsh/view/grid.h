/* Puts a timeline's steps in rows and its lanes in columns, leaving out the least important steps
 * until it fits. Each event has a row of its own, below the one before. A frame has no time, and
 * stands right above its first step. The row in which an arrow passes over a lane is empty there.
 */
#pragma once

#include "graphsh/view/ranks.h"

typedef struct {
    uint32_t row;   /* NO_ID if it is not drawn */
    uint32_t depth; /* its callers that are drawn */
    StepId caller;  /* the nearest of those, or NO_ID */
    uint32_t more;  /* later steps like it that are not drawn */
    /* Of the first of the rows that its long shares have above it and its new callers. */
    uint32_t share_row, share_depth;
} GridCell;

typedef struct {
    GridCell *cells;   /* by step */
    uint32_t *columns; /* by lane, from the left */
    uint32_t rows;
    struct {
        uint32_t holds, repeats, minor_calls, brief_calls, key_steps;
        uint32_t frames; /* without those that had nothing else under them */
    } left_out;
} Grid;

Grid grid_fit(const Timeline *timeline, uint32_t max_rows);
void grid_clear(Grid *grid);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Grid, grid_clear)

/* The row of the last step that is drawn within the hold that a drawn step begins. */
uint32_t grid_end_of_hold(const Grid *grid, const Timeline *timeline, StepId id);
