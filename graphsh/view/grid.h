/* Puts a timeline's steps in rows and its lanes in columns, leaving out the least telling steps
 * until it fits. An event is never above an earlier one. A frame has no time, and stands right
 * above its first step. The row in which an arrow passes over a lane is empty there. */
#pragma once

#include "graphsh/view/timeline.h"

/* In the order in which they are left out; within one rank, the last go first. */
typedef enum {
    RANK_LOCK_AGAIN,  /* a hold with no step in it, of a lock that its lane has taken before */
    RANK_MINOR_CALL,  /* one that moved no bytes and has no arrow */
    RANK_INNER_FRAME, /* in its caller's library, and not the caller of a key step */
    RANK_LOCK,
    RANK_FRAME,
    RANK_KEY,
    RANKS
} Rank;

typedef struct {
    uint32_t row;   /* NO_ID if it is not drawn */
    uint32_t depth; /* its callers that are drawn */
    StepId caller;  /* the nearest of those, or NO_ID */
} Place;

typedef struct {
    Place *places;     /* by step */
    uint32_t *columns; /* by lane, from the left */
    uint32_t rows;
    uint32_t left_out[RANKS]; /* without the frames that had nothing else under them */
} Grid;

Grid grid_fit(const Timeline *timeline, uint32_t max_rows);
void grid_clear(Grid *grid);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Grid, grid_clear)

/* The row of the last step that is drawn within the hold that a drawn step begins. */
uint32_t grid_end_of_hold(const Grid *grid, const Timeline *timeline, StepId id);
