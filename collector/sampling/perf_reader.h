/* Empties the rings on a thread of its own, which never waits for the recording's lock: a ring may
 * hold no more than a few dozen samples. */
#pragma once

#include "collector/os/clock.h"
#include "collector/sampling/counters.h"
#include "collector/sampling/records.h"

typedef struct Feed Feed;

/* A type of Heddle's own: a ring was so full that more than samples may have been lost. */
enum { RECORD_OVERFLOW = PERF_RECORD_MAX + 1000 };

typedef struct {
    Stamp stamp;
    uint64_t ticks; /* its time, as the shim would have read it */
    uint32_t ring;
    /* One of records.h. A sample's `stack_bytes` are only those that were copied. */
    _Alignas(uint64_t) struct perf_event_header header;
} FedRecord;

Feed *feed_new(const GArray *rings, const Clock *clock);
void feed_free(Feed *feed);

/* The FedRecord since the last time, in order of time across all rings. */
GPtrArray *feed_take(Feed *feed);
