/* One thread's possession of a lock. Times are as from tree_call(). */
#pragma once

#include "graphsh/objects/objects.h"

typedef uint32_t HoldId; /* from 0, in order of start; one with no `acquire` goes by its end */

typedef enum {
    HOLD_SHARED = 1 << 0,    /* for reading */
    HOLD_CONTENDED = 1 << 1, /* its lock call found the lock taken, and waited */
    HOLD_RETAKEN = 1 << 2,   /* begun by the return of a condition wait */
    HOLD_NESTED = 1 << 3,    /* its thread held the lock already */
} HoldFlags;

typedef struct {
    ObjectId lock;
    TreeThreadId thread;
    InvocationId acquire; /* NO_ID if that came before the trace, or was lost */
    InvocationId release; /* NO_ID if none was seen; it may be on another thread */
    HoldId outer;         /* with HOLD_NESTED, the hold that it lies within; else NO_ID */
    uint32_t flags;       /* HoldFlags */
    /* Where an end was not seen, these reach only as far as the lock is known to have been held. */
    uint64_t start_ns, end_ns;
    uint64_t wait_ns; /* 0 unless HOLD_CONTENDED; without the stalls of those it waited for */
} Hold;

/* Unless the trace proves that a wait can never end, it must have lasted this long to count so. */
#define LONG_WAIT_NS UINT64_C(100000000)
