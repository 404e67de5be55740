/* Reads calls inline: a pass over a large trace that used trace_call() would spend most of its time
 * there. The types of their storage are here for that alone: only the reader's own files use them.
 */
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

/* What many exits have in common. */
typedef struct {
    uint64_t output;
    int64_t result;
    uint32_t messages;
} CallOutcome;

#define OUTCOME_NONE NO_ID
#define OUTCOME_LEFT (NO_ID - 1)    /* as in CALL_LEFT */
#define OUTCOME_BOUNDED (NO_ID - 2) /* as in CALL_BOUNDED */

/* A call whose entry was recorded apart from its exit. */
typedef struct {
    union {
        uint32_t outer; /* until it returns: the thread's next open entry, or NO_ID */
        uint64_t end_ns;
    };
    uint32_t body, outcome;
} TimedCall;

static inline bool entry_has_returned(const TimedCall *entry)
{
    return entry->outcome < OUTCOME_BOUNDED;
}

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
    const TimedCall *entries;
    const CallOutcome *outcomes;
    const TraceBoundary *boundaries;
} WholeCalls;

/* As in TraceCall. It returned, and its end is its start. */
typedef struct {
    uint64_t start_ns, object;
    int64_t result;
    FrameId frame;
} WholeCall;

static inline const CallRun *whole_calls_run(const WholeCalls *all, CallId id)
{
    return &all->runs[all->block_runs[id / BLOCK_CALLS] + all->calls[id].run];
}

/* Of any call. */
static inline uint64_t whole_calls_start_ns(const WholeCalls *all, CallId id)
{
    return whole_calls_run(all, id)->start_ns + all->calls[id].after_ns;
}

/* The call is no sample, and lacks CALL_TIMED. */
static inline WholeCall whole_calls_get(const WholeCalls *all, CallId id)
{
    const CallBody *body = &all->bodies[all->calls[id].detail];
    return (WholeCall){whole_calls_start_ns(all, id), body->object, (int64_t)body->value,
                       body->frame};
}

/* As trace_call(). It is inlined so that a caller pays only for the fields that it uses. */
__attribute__((always_inline)) static inline TraceCall whole_calls_decode(const WholeCalls *all,
                                                                          CallId id)
{
    const uint32_t detail = all->calls[id].detail;
    const TimedCall *entry =
        detail & DETAIL_IS_ENTRY ? &all->entries[detail & ~DETAIL_IS_ENTRY] : NULL;
    const CallBody *body = &all->bodies[entry ? entry->body : detail];
    const bool whole = body->flags & CALL_RETURNED;
    const uint64_t start_ns = whole_calls_start_ns(all, id);
    TraceCall call = {.thread = whole_calls_run(all, id)->thread,
                      .frame = body->frame,
                      .boundary = body->boundary,
                      .flags = body->flags,
                      .start_ns = start_ns,
                      .end_ns = start_ns,
                      .object = body->object,
                      .argument = whole ? 0 : body->value,
                      .result = whole ? (int64_t)body->value : 0};
    if (entry && entry_has_returned(entry)) {
        const CallOutcome *outcome = &all->outcomes[entry->outcome];
        call.flags |= CALL_RETURNED;
        call.end_ns = entry->end_ns;
        call.output = outcome->output;
        call.result = outcome->result;
        call.messages = outcome->messages;
    } else if (entry && entry->outcome == OUTCOME_LEFT) {
        call.flags |= CALL_LEFT;
    } else if (entry && entry->outcome == OUTCOME_BOUNDED) {
        call.flags |= CALL_BOUNDED;
        call.end_ns = entry->end_ns;
    }
    return call;
}
