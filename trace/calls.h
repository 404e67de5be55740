/* Puts entries, exits and corrections together into calls. event_decoder.c feeds it the events that
 * window_calls.c admits, and only those two include this. */
#pragma once

#include "trace/window.h"

/* How far back a correction looks for its call. */
enum { WHOLE_CALLS_SEARCHED = 16 };

typedef enum { BEFORE_WINDOW, IN_WINDOW, AFTER_WINDOW } WindowSide;

typedef struct {
    uint64_t time_ns;     /* of its latest event */
    uint64_t base_ns;     /* what its next delay is added to: that time, or 0 in a new section */
    uint64_t loaded_ns;   /* of its latest event that is not after the window */
    uint64_t whole_calls; /* since the last gap */
    CallId recent[WHOLE_CALLS_SEARCHED];
    uint32_t open;    /* its innermost open TimedCall, or NO_ID */
    uint32_t probed;  /* its latest probed TimedCall that may still be open, or NO_ID */
    uint32_t section; /* in which `slot` and `base_ns` hold */
    uint16_t slot;
    uint8_t side; /* WindowSide */
} ThreadDecoder;

struct CallLoader {
    Loader *loader;
    Trace *trace;
    EventSlot *slots; /* grown as events name them, so that a small trace opens quickly */
    uint32_t slot_count;
    uint16_t newest;
    uint32_t section;
    Bytes columns[COLUMN_COUNT];
    GArray *threads;          /* ThreadDecoder */
    GHashTable *left_out;     /* ThreadDecoder, by the number of a thread that a window lacks */
    GArray *births;           /* CallId of each call that carries a birth token */
    GArray *found;            /* CallId of each that is CALL_FOUND */
    uint32_t *earlier_probed; /* by probed TimedCall: what its thread's `probed` was before it */
    uint32_t entry_count, outcome_count;
    struct {
        size_t calls, blocks, runs, bodies, entries, outcomes, earlier_probed;
    } capacity;
};

static inline uint16_t boundary_of(const EventSlot *slot)
{
    return (uint16_t)slot->kind;
}

static inline Phase phase_of(const EventSlot *slot)
{
    return (uint8_t)(slot->kind >> 16);
}

static inline EventFlags flags_of(const EventSlot *slot)
{
    return slot->kind >> 24;
}

/* Whether a call at this time can join the latest run. */
static inline bool continues_run(const Trace *trace, ThreadId thread, uint64_t start_ns)
{
    const CallRun *run = trace->run_count ? &trace->runs[trace->run_count - 1] : NULL;
    return run && run->thread == thread && (start_ns - run->start_ns) >> AFTER_BITS == 0;
}

/* Puts a call into the run with that index, which began `after_ns` before it. */
static inline void store_call(Trace *trace, CallId id, uint32_t run, uint64_t after_ns,
                              uint32_t body)
{
    if (id % BLOCK_CALLS == 0)
        trace->block_runs[id / BLOCK_CALLS] = run;
    trace->calls[id] =
        (StoredCall){after_ns % (1 << AFTER_BITS),
                     (run - trace->block_runs[id / BLOCK_CALLS]) % BLOCK_CALLS, body};
}

/* These two return false after refusing the file. */
bool calls_reserve_for_events(CallLoader *calls, size_t count);
bool calls_add_decoders(CallLoader *calls); /* for the threads that the trace has gained */

/* The event is at the decoder's time, and room has been reserved for it. */
void calls_apply_event(CallLoader *calls, ThreadId thread, ThreadDecoder *decoder, EventSlot *slot);
