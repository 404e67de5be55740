/* Whom each segment and exchange is for, and how surely. */
#pragma once

#include "graphsh/requests/segment.h"

typedef enum {
    CERTAINTY_NONE,
    CERTAINTY_GUESS,  /* its thread merely did the one thing after the other */
    CERTAINTY_LIKELY, /* a hand-off leads to it, but may have been for something else */
    CERTAINTY_SURE,
} Certainty;

typedef struct {
    /* A RequestId, or with `is_batch` the SegmentId that moved several exchanges; or NO_ID. */
    uint32_t owner;
    uint8_t certainty; /* Certainty */
    bool is_batch;
} SegmentLabel;

#define NO_LABEL ((SegmentLabel){NO_ID, CERTAINTY_NONE, false})

/* One of the requests among which a segment is shared. Such a segment is sure, and has no owner. */
typedef struct {
    RequestId request;
    SegmentId segment;
    InvocationId given; /* the call that handed the request to its thread, or NO_ID */
    bool is_shown;      /* even if no edge leads from it to the reply */
} SharedWork;

typedef struct {
    SegmentLabel *segments; /* those of segments with exchanges are in `exchanges` instead */
    SegmentLabel *exchanges;
    RequestDoubts *doubts; /* by request */
    uint8_t *orders;       /* QueueOrder, by mutex */
    GArray *shared;        /* SharedWork */
} Labelling;

/* The release that added what a segment took from a queue, or NO_ID. */
static inline InvocationId labelling_entry(const Labelling *labelling, const Segment *segment)
{
    return segment->queue == NO_ID ? NO_ID : segment->entries[labelling->orders[segment->queue]];
}
