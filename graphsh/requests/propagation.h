/* Carries labels along the segments' edges, in each direction. */
#pragma once

#include "graphsh/requests/segment_label.h"

/* How well the order that a queue is supposed to have fits the trace. */
typedef struct {
    uint32_t takes;
    uint32_t conflicts; /* a request's reply led back through it to another request */
    uint32_t timely;    /* a thread that did not answer a request took it before its reply */
    uint32_t late;      /* or after it */
    bool is_suspect;    /* it has been seen to have conflicts or late takes */
} QueueFit;

/* An outgoing exchange has the labels of the segment that began to send it. */
typedef struct {
    const Evidence *evidence;
    const Segments *segments;
    Labelling *labelling;
    SegmentLabel *forward, *backward; /* by segment */
    QueueFit *queues;                 /* by mutex */
    GArray *overtaken;                /* SegmentId: the takers that were late, and had a choice */
} Propagation;

/* Fills the labels and the queues' counts anew, under the labelling's orders. */
void propagation_run(Propagation *state);

/* The segment that began to send an outgoing exchange and nothing else, or NO_ID. */
SegmentId propagation_sender(const Propagation *state, ExchangeId id);
