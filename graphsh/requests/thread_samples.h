/* The recorded samples of each thread, by time. */
#pragma once

#include "graphsh/model/context.h"

typedef struct ThreadSamples ThreadSamples;

const ThreadSamples *context_thread_samples(Context *context);

typedef struct {
    const TimedSample *begin, *end;
} SampleRange;

/* Times are as from tree_call(). Takes logarithmic time. */
SampleRange thread_samples_within(const ThreadSamples *samples, TreeThreadId thread,
                                  uint64_t start_ns, uint64_t end_ns);
