/* Where a request's latency went: the chain of work and waits that its reply had to wait for. */
#pragma once

#include "graphsh/requests/requests.h"

typedef enum {
    SEGMENT_RUNNING,
    SEGMENT_LOCK,    /* waiting for a lock */
    SEGMENT_QUEUED,  /* handed on and not yet taken up, or put aside for other work */
    SEGMENT_TRANSIT, /* sent to another process and not yet read */
    SEGMENT_WAITING, /* for something that the trace does not show */
    SEGMENT_KINDS
} SegmentKind;

typedef struct {
    SegmentKind kind;
    uint64_t start_ns, end_ns;
    InvocationId call;  /* in or before which the time passed; for running, the last such */
    InvocationId cause; /* the hand-off or message that was on its way, or NO_ID */
} Segment;

/* Of Segment, in order, with no gap from the request's start to its end. */
GArray *critical_path(const Requests *requests, RequestId id, const CallTree *tree,
                      const Channels *channels);

const char *segment_kind_name(SegmentKind kind);
