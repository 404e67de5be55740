/* Watches how much of a ring its thread uses, and gives the rest back to the system. */
#pragma once

#include "collector/shim/shared_memory.h"

/* Each `reach` is the highest slot that was used. */
typedef struct {
    uint32_t reach;        /* since the ring last shrank */
    uint32_t recent_reach; /* since it was last judged */
    uint32_t reviews;
    bool has_pages; /* beyond its first */
} RingUse;

/* The slots between these positions have been written. */
void ring_use_note(RingUse *use, uint64_t from, uint64_t to);

/* Call it about ten times a second, with the position up to which the ring has been drained. */
void ring_use_review(RingUse *use, Ring *ring, uint64_t tail, const SharedMemory *memory,
                     uint32_t index);
