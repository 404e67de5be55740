/* The arrows between a graph's slices: one for each link that leads to a member, and one for each
 * other cause of which both ends are members. */
#pragma once

#include "graphsh/causes/causes.h"
#include "graphsh/export/slices.h"

typedef struct Arrows Arrows;

typedef struct {
    uint32_t arrow;   /* from 0 */
    bool is_head;     /* else its tail */
    const char *kind; /* of the cause, or "link" where none is recorded */
    bool is_inferred;
    /* An arrow that would point back in time cannot be drawn. */
    bool is_drawn;
} ArrowEnd;

/* Takes a pass over the slices, to see which way each arrow points. */
Arrows *arrows_new(const Graph *graph, const Causes *causes, const Waiting *waiting);
void arrows_free(Arrows *arrows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Arrows, arrows_free)

/* The invocations that have an end of one. */
const Bitset *arrows_touched(const Arrows *arrows);
uint32_t arrows_count_undrawn(const Arrows *arrows);

/* Of ArrowEnd, and good until the next call. An end lies at its slice's start, and then a visitor's
 * `begin` must return true. But in a wait that the cause ended, and in a thread whose end is the
 * cause, it lies in the slice's last nanosecond. */
const GArray *arrows_at(Arrows *arrows, const Slice *slice, bool at_end);
