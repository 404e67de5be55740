/* What each stack's calls do in their thread's loop. */
#pragma once

#include "graphsh/model/bitset.h"
#include "graphsh/requests/evidence.h"

typedef enum {
    /* A wait for work, or a read that picks some up. Other waits are a part of the work. */
    STACK_IDLE = 1 << 0,
    STACK_TAKES = 1 << 1, /* a lock under which a thread looks for work in a queue */
    STACK_ADDS = 1 << 2,  /* a lock under which it adds some, and may signal that it has */
    /* Any other lock of a queue that nobody signals for. */
    STACK_MAY_ADD = 1 << 3,
    /* A loop head: a write, hand-off or watched function that is seen with no input of its own
     * before it, or with several. So what its thread did last does not tell whom it is for. */
    STACK_DEFERRED = 1 << 4,
    STACK_LEADING = 1 << 5,  /* seen between a wait for work and that work's first transfer */
    STACK_TRAILING = 1 << 6, /* seen between its last transfer and the next wait */
    /* A write of replies by the thread that served them: it never has several, and threads often
     * answer from it what they have read themselves. */
    STACK_ANSWERS = 1 << 7,
} StackTraits;

typedef enum { QUEUE_NONE, QUEUE_POLLED, QUEUE_SIGNALLED } QueueKind;

typedef struct {
    uint8_t *traits; /* StackTraits, by stack */
    uint8_t *queues; /* QueueKind, by the queue's mutex */
    /* By mutex: its idle threads wait on different conditions, so work goes to whom it wakes. */
    Bitset *directed;
    /* The mutexes that, with a condition, make up a lock such as Python's GIL. None is a queue's.
     */
    Bitset *guards;
    Bitset *unjudged; /* by stack: nothing showed whether its waits are for work or within it */
} Loops;

static inline bool loops_has(const Loops *loops, const ThreadCalls *calls, CallIndex at,
                             StackTraits traits)
{
    return (loops->traits[calls->all[at].stack] & traits) != 0;
}
