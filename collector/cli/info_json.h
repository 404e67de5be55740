/* The reports of `heddle info`, as JSON values that the caller owns. */
#pragma once

#include "trace/trace.h"

#include <jansson.h>

json_t *info_describe_trace(const Trace *trace);
json_t *info_describe_call(const Trace *trace, CallId id, uint32_t thread_number);
json_t *info_describe_message(const Trace *trace, const TraceMessage *message);
json_t *info_describe_sample(const Trace *trace, const TraceSample *sample);

uint32_t info_pid_of(const Trace *trace, ThreadId thread);
