/* Reads a call that is one event, inline. Most calls of a large trace are such, and a pass over
 * them that used trace_call() would spend most of its time there. */
#pragma once

#include "trace/contents.h"

/* As in TraceCall. It returned, and its end is its start. */
typedef struct {
    uint64_t start_ns, object;
    int64_t result;
    FrameId frame;
} WholeCall;

/* The call is no sample, and lacks CALL_TIMED. */
static inline WholeCall trace_whole_call(const Trace *trace, CallId id)
{
    const CallBody *body = &trace->bodies[trace->calls[id].detail];
    return (WholeCall){run_of(trace, id)->start_ns + trace->calls[id].after_ns, body->object,
                       (int64_t)body->value, body->frame};
}
