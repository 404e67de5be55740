/* Which entry each taker of a queue got. The trace has only the order of the mutex's holds, so the
 * queue is played through under each QueueOrder, and the last pass chooses between them. */
#pragma once

#include "graphsh/requests/segment.h"
#include "graphsh/requests/stack_traits.h"

typedef enum { HOLD_ADDED, HOLD_TOOK, HOLD_FOUND_EMPTY } QueueHoldKind;

typedef struct {
    InvocationId release; /* it is recorded under the mutex, so these order the holds */
    ObjectId mutex;
    QueueHoldKind kind;
} QueueHold;

/* Sets the takers' `entries` and `had_choice`. Sorts `holds`. */
void queue_order_play(Segments *segments, const GArray *holds, const Loops *loops);
