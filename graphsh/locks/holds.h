/* Who held each lock, and when. Finding that takes linear time. Times are as from tree_call().
 *
 * A condition wait ends one hold of its mutex and, if it returns, begins another. A try or timed
 * lock that fails begins none. */
#pragma once

#include "graphsh/completeness/stalls.h"
#include "graphsh/objects/objects.h"

typedef struct Holds Holds;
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

const Holds *context_holds(Context *context);

uint32_t holds_count(const Holds *holds);
const Hold *holds_get(const Holds *holds, HoldId id);
/* How long it lasted, without its thread's stalls. */
uint64_t holds_duration_ns(const Holds *holds, const Hold *hold);

/* Each takes constant time, and gives NO_ID if there is none. */
HoldId holds_begun_by(const Holds *holds, InvocationId id);
HoldId holds_ended_by(const Holds *holds, InvocationId id);

/* Appends to `ids` the holds of a lock that overlap a span, earliest first, but for nested ones.
 * For the span of a wait, they are what it waited for. */
void holds_find_during(const Holds *holds, ObjectId lock, uint64_t start_ns, uint64_t end_ns,
                       GArray *ids);
