/* The locks that a graph takes, each with a letter, for the foot of the sequence view. */
#pragma once

#include "graphsh/view/grid.h"

enum { LOCK_TABLE_MAX = 20 };

typedef struct {
    ObjectId lock;
    GArray *threads;        /* TreeThreadId: those that take it in the graph */
    uint32_t other_threads; /* that are known to take it elsewhere in the trace */
    uint32_t taken;
    uint64_t hold_ns, wait_ns;
    uint64_t stalled_ns; /* of further waiting, while the recorder held up a holder */
} LockRow;

typedef struct {
    LockRow rows[LOCK_TABLE_MAX]; /* in order of first use */
    uint32_t count, left_out;
} LockTable;

/* However few steps are left out. */
uint32_t lock_table_most_rows(const Timeline *timeline);
/* It has the locks that are drawn or were waited for. For each it counts every hold that a member
 * begins, whether or not that is drawn. */
LockTable lock_table_find(const Timeline *timeline, const Graph *graph, const Grid *grid);
void lock_table_clear(LockTable *table);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LockTable, lock_table_clear)

/* The row of the lock that a step takes, or NO_ID. */
uint32_t lock_table_row(const LockTable *table, const Timeline *timeline, const LaneStep *step);
/* "A" for row 0, and "" for NO_ID. */
const char *lock_table_key(uint32_t row);

void lock_table_draw(const LockTable *table, const Timeline *timeline, Picture *picture);
/* Whether a lock is named after a function, for want of a symbol. */
bool lock_table_has_nameless(const LockTable *table, const Timeline *timeline);
