/* When a trace lost events, on any of its threads. */
#pragma once

#include "trace/trace.h"

typedef struct Gaps Gaps;

/* Times count from `origin_ns` before the trace's own origin. */
Gaps *gaps_new(const Trace *trace, uint64_t origin_ns);
void gaps_free(Gaps *gaps);

/* The first moment from `time_ns` on at which events were being lost, or UINT64_MAX. */
uint64_t gaps_next(const Gaps *gaps, uint64_t time_ns);
