/* Empties the rings on a thread of its own, which never waits for the recording's lock: a ring may
 * hold no more than a few dozen samples. */
#pragma once

#include "collector/os/clock.h"
#include "collector/sampling/counters.h"
#include "collector/sampling/records.h"

typedef struct PerfReader PerfReader;

/* A type of Heddle's own: a ring was so full that more than samples may have been lost. */
enum { RECORD_OVERFLOW = PERF_RECORD_MAX + 1000 };

typedef struct {
    SampleId id;
    uint64_t ticks; /* its time, as the shim would have read it */
    uint32_t ring;
    GBytes *output; /* what a BPF program wrote as this sample was taken, or NULL */
    /* One of records.h. A sample's `stack_bytes` are only those that were copied. */
    _Alignas(uint64_t) struct perf_event_header header;
} PerfRecord;

PerfReader *perf_reader_new(const GArray *rings, const Clock *clock);
void perf_reader_free(PerfReader *reader);

/* Returns the new PerfRecords of all rings, in order of time. */
GPtrArray *perf_reader_take(PerfReader *reader);
