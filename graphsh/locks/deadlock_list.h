/* What deadlocks_find() returns. */
#pragma once

#include "graphsh/locks/lock_threads.h"

enum {
    DEADLOCKS_MAX_HELD = 64,     /* at once by one thread, of locks that others take too */
    DEADLOCKS_MAX_ORDERS = 1000, /* lock-order cycles listed */
    DEADLOCKS_MAX_ALIKE = 100,   /* of those, from the same stacks */
};

typedef enum {
    DEADLOCK_CYCLE,     /* threads waited for each other, to lock or to join */
    DEADLOCK_SELF,      /* a thread waited for a lock that it held */
    DEADLOCK_ABANDONED, /* the holder had exited */
    DEADLOCK_FORKED,    /* the holder was left behind by a fork */
    DEADLOCK_ORDER,     /* it did not happen, but the order of locking allows it */
} DeadlockKind;

/* One thread's part. It waits for the thread of the next step, and the last for the first. Where
 * the holder is gone there are two steps, the waiter's and the holder's. */
typedef struct {
    TreeThreadId thread;
    ObjectId held;      /* what the step before wants; NO_ID if that is no lock */
    InvocationId took;  /* the call that took `held`; NO_ID if it came before the trace */
    ObjectId wanted;    /* NO_ID for a join, or a holder that is gone */
    InvocationId waits; /* NO_ID for a holder that is gone */
} DeadlockStep;

typedef struct {
    DeadlockKind kind;
    GArray *steps;   /* DeadlockStep */
    GArray *behind;  /* TreeThreadId: other threads that it blocked */
    uint32_t sample; /* the index of the first order from the same stacks, or else its own */
    /* Of an order: a lock that may be several, with nothing to show that its two uses in the cycle
     * are of one. Else NO_ID. */
    ObjectId doubted;
    /* `doubted` is instead an outer lock, which rules the cycle out unless it was several. */
    bool is_gated;
} Deadlock;

typedef struct {
    GArray *list;        /* Deadlock: those that happened, then orders, the shortest first */
    GArray *unexplained; /* InvocationId: long waits for locks, to the end, in none of those */
    /* Where the search for orders fell short. All are 0 if it was whole. */
    uint32_t unsearched_length; /* cycles of this many locks, or more, may be missing */
    uint64_t unlisted;          /* cycles found beyond DEADLOCKS_MAX_ALIKE */
    uint32_t too_deep;          /* acquisitions passed over for DEADLOCKS_MAX_HELD */
    bool may_cross_processes;   /* unseen, as a trace does not tell shared memory from private */
} Deadlocks;

Deadlocks *deadlocks_new(void);
void deadlocks_free(Deadlocks *deadlocks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Deadlocks, deadlocks_free)

const char *deadlock_kind_name(DeadlockKind kind);

/* Adds one with no steps. The pointer is good until the next is added. */
Deadlock *deadlocks_add(Deadlocks *deadlocks, DeadlockKind kind);
