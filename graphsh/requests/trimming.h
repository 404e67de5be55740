/* A segment may begin before its request had come, and go on after the reply. */
#pragma once

#include "graphsh/requests/segment.h"

/* Consecutive calls of one thread. */
typedef struct {
    CallIndex begin, end;
} CallRange;

typedef struct {
    uint64_t from_ns;        /* calls that had ended by then are left out */
    InvocationId last_given; /* the last hand-off of the segment's that led on, or NO_ID */
} WorkBounds;

/* The calls of a segment that were made for a request. The range may be empty. */
CallRange trimming_find(const Evidence *evidence, const Segments *segments, const Segment *segment,
                        const Request *request, WorkBounds bounds);
