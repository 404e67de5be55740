/* Sites, stacks and events, as the file stores them. */
#pragma once

#include "trace/vocabulary.h"

typedef uint32_t SiteId;
typedef uint32_t StackId;

/* Every stack grows inward from one of these. */
enum { STACK_WHOLE, STACK_CUT, STACK_FIRST_DEFINED };

/* A place in code that a stack passes through. */
typedef struct {
    ModuleId module;     /* NO_ID for generated code and for Heddle's own nodes */
    uint64_t address;    /* in the module, within the call or the interrupted instruction */
    FunctionId function; /* what it is called unless trace_writer_name_site() says better */
} TraceSite;

/* One of the source-level frames at a site. */
typedef struct {
    FunctionId function;
    uint32_t flags;    /* FrameFlags */
    uint64_t instance; /* tells a function's inlined copies in one caller apart; else 0 */
    const char *file;  /* where this frame is executing, or "" */
    uint32_t line;
} TraceSiteFrame;

typedef enum {
    PHASE_WHOLE,  /* a call that did not wait; value: its result */
    PHASE_ENTER,  /* value: its argument */
    PHASE_EXIT,   /* ends the thread's innermost open call of this boundary; object: its output;
                   * value: its result; stack: the messages moved, if more than one */
    PHASE_FAILED, /* corrects the result of the thread's last PHASE_WHOLE call of this boundary */
    PHASE_LEFT,   /* the thread has been seen outside its EVENT_FOUND call */
    /* Ends an EVENT_PROBED call: the thread's latest that is open if object is 0, and else the call
     * that began that many calls ago, over all threads. value: its result. Its stack and boundary
     * repeat the entry's, which only makes the next event easier to predict. */
    PHASE_END,
} Phase;

typedef enum {
    EVENT_WAITED = 1 << 0,      /* on PHASE_ENTER: the lock or semaphore was not free */
    EVENT_FOUND = 1 << 1,       /* on PHASE_ENTER: it was blocked already when Heddle came */
    EVENT_PROBED = 1 << 2,      /* on PHASE_ENTER: a PHASE_END ends it, and no PHASE_EXIT */
    EVENT_TAIL_CALLED = 1 << 3, /* on an EVENT_PROBED entry: as CALL_TAIL_CALLED */
    EVENT_BOUND = 1 << 4,       /* on PHASE_END: the call was over by now, and has no result */
} EventFlags;

typedef struct {
    uint64_t time_ns;
    StackId stack; /* the boundary's callers */
    uint16_t boundary;
    uint8_t phase;
    uint8_t flags;
    uint64_t object;
    uint64_t value;
} TraceEvent;
