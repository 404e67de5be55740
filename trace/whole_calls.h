/* Reads a call that is one event, inline. Most calls of a large trace are such, and a pass over
 * them that used trace_call() would spend most of its time there. The types of their storage are
 * here for that alone: only the reader's own files use them. */
#pragma once

#include "trace/loaded.h"

/* What many calls have in common. */
typedef struct {
    uint64_t object, value;
    union {
        uint32_t stack; /* a StackId, until the frames are built */
        FrameId frame;
    };
    uint16_t boundary;
    uint8_t role;
    uint8_t flags : 7; /* CallFlags */
    bool cut : 1;
} CallBody;

/* Calls that follow one another in the file, of one thread and close in time. */
typedef struct {
    uint64_t start_ns; /* of the first */
    ThreadId thread;
    CallId first;
} CallRun;

#define DETAIL_IS_ENTRY 0x80000000U

enum { BLOCK_BITS = 4, BLOCK_CALLS = 1 << BLOCK_BITS, AFTER_BITS = 32 - BLOCK_BITS };

typedef struct {
    uint32_t after_ns : AFTER_BITS; /* since its run began */
    uint32_t run : BLOCK_BITS;      /* counted from the first of its block */
    uint32_t detail; /* the index of a CallBody, or DETAIL_IS_ENTRY and that of a TimedCall */
} StoredCall;

typedef struct {
    const StoredCall *calls;
    const uint32_t *block_runs;
    const CallRun *runs;
    const CallBody *bodies;
} WholeCalls;

/* As in TraceCall. It returned, and its end is its start. */
typedef struct {
    uint64_t start_ns, object;
    int64_t result;
    FrameId frame;
} WholeCall;

/* The call is no sample, and lacks CALL_TIMED. */
static inline WholeCall whole_calls_get(const WholeCalls *all, CallId id)
{
    const StoredCall call = all->calls[id];
    const CallRun *run = &all->runs[all->block_runs[id / BLOCK_CALLS] + call.run];
    const CallBody *body = &all->bodies[call.detail];
    return (WholeCall){run->start_ns + call.after_ns, body->object, (int64_t)body->value,
                       body->frame};
}
