/* A thread's timers start from zero, and what they have counted since they last fired ends with the
 * thread. Short threads would so be missing from a profile, and all other shares too large. This
 * finds that time in the kernel's totals, and shares it among the threads as they end. */
#pragma once

#include "collector/sampling/counters.h"

typedef struct {
    uint64_t period_ns;
    uint64_t ends, ends_measured;
    int64_t gap_ns; /* CPU time less that of the samples, when last measured */
    uint64_t next_measure_ns;
    int64_t owed_ns;
    uint32_t ends_to_come;
    int64_t rest_ns; /* shared out, but less than one sample */
} UnsampledTime;

/* Announces the threads that end in the records about to be read. `samples` is all that the kernel
 * has taken up to the last of those records. */
void unsampled_expect(UnsampledTime *time, const Counters *counters, uint32_t ends,
                      uint64_t samples);

/* For each of those threads: how many samples are to stand in for its part. */
uint32_t unsampled_share(UnsampledTime *time);
