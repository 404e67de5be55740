/* This process's mappings of the rings.
 *
 * A ring's first page stays where it is mapped. A thread that needs more slots than that holds
 * writes through a second, longer mapping of the same ring: its view. */
#pragma once

#include "preload/state.h"

#pragma GCC visibility push(hidden)

typedef struct {
    _Atomic(Ring *) first_page;
    _Atomic(Ring *) view; /* or NULL */
    uint32_t view_slots;
    /* Of the last thread here to own it. The token is written last, and read first. */
    _Atomic int32_t tid;
    _Atomic uint64_t holder; /* its thread pointer ^ its process's token */
    _Atomic uint64_t token;
} RingMap;

/* NULL if no thread here has had this ring. */
RingMap *ring_map_find(uint32_t index);

/* Makes it the calling thread's ring. NULL if it cannot be mapped. */
RingMap *ring_map_take(uint32_t index);

/* Whether the thread may make marked appends, given a view. Else it holds signals for each. */
bool ring_map_allows_marks(void);

/* The next three need signals held. */

/* If the view has VIEW_MARK, puts private memory in its place for good, and leaves the thread with
 * the first page. Call it before any other use of the view. False if there is no memory for that.
 */
bool ring_map_retire_marked_view(void);

/* Lets the thread reach this many of its ring's slots, if the program can spare the memory. */
bool ring_map_grow(uint64_t slots);

/* Frees all but the first page of the thread's ring, which must be empty. */
void ring_map_shrink(void);

/* Takes every ring out of the program's locked memory. */
void ring_map_unlock_all(void);

/* Unmaps every ring. No thread may be writing to one. */
void ring_map_reset(void);

#pragma GCC visibility pop
