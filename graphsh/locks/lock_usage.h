/* How the members of a graph used locks. A hold counts, whole, if the call that began it is a
 * member or, where that is not in the trace, the call that ended it. Takes linear time. */
#pragma once

#include "graphsh/locks/identities.h"
#include "graphsh/model/bitset.h"

typedef struct {
    uint32_t acquired;  /* with `retaken` */
    uint32_t retaken;   /* by the return of a condition wait */
    uint32_t contended; /* calls that had to wait, however that ended */
    uint32_t failed;    /* tries and timed calls that gave up */
    uint64_t wait_ns, max_wait_ns;
    uint64_t hold_ns, max_hold_ns; /* a thread's nested holds count once */
} LockFigures;

/* The part of one thread, or of one function as objects_user_of() gives it. */
typedef struct {
    uint32_t id;
    LockFigures figures;
} LockShare;

/* One lock, or several that count as one. */
typedef struct {
    uint32_t group;
    ObjectId lock;  /* the one that was waited for longest, or else taken most */
    uint32_t locks; /* how many of the group the members used */
    LockFigures figures;
    uint32_t threads;     /* among the members */
    uint32_t all_threads; /* known to have taken one of those locks, anywhere in the trace */
} LockTotal;

typedef struct LockUsage LockUsage;

/* `groups` gives each object a number below the count of objects, or NO_ID to leave it out. */
LockUsage *lock_usage_new(Context *context, const Bitset *members, const uint32_t *groups);
void lock_usage_free(LockUsage *usage);

/* Rows come in order of time waited, then those that several threads take, then the most taken. */
uint32_t lock_usage_count(const LockUsage *usage);
const LockTotal *lock_usage_get(const LockUsage *usage, uint32_t index);
/* The locks of all rows. */
const Bitset *lock_usage_locks(const LockUsage *usage);

typedef enum { SHARES_BY_THREAD, SHARES_BY_FUNCTION, SHARES_BY_LOCK } ShareKind;

/* Of LockShare, in order of time waited and then of acquisitions. The caller frees it. */
GArray *lock_usage_shares(LockUsage *usage, const LockTotal *row, ShareKind kind);

/* Groups for lock_usage_new(), which the caller frees. Each lock alone: */
uint32_t *lock_groups_single(const Objects *objects);
/* Those of one process, or of shared memory, whose names differ only in their numbers: */
uint32_t *lock_groups_alike(Context *context);
