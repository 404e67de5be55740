/* How holds are stored, and the functions that read them. Each takes constant time. */
#pragma once

#include "graphsh/completeness/stalls.h"
#include "graphsh/locks/hold.h"
#include "graphsh/model/instant_locks.h"
#include "graphsh/model/near_ids.h"

/* A plain hold is one thread's, between two instant lock calls, and neither shared nor nested. All
 * else about it follows from those calls. */
typedef struct {
    InvocationId acquire; /* NO_ID if it is not plain */
    union {
        InvocationId release;
        uint32_t index; /* if it is not: in `others` */
    };
} StoredHold;

/* Only this folder uses these fields. */
typedef struct {
    const CallTree *tree;
    const Objects *objects;
    const Stalls *stalls;
    StoredHold *all;
    uint32_t count;
    GArray *others;       /* Hold */
    NearIds entries;      /* by invocation: the hold that it began, or else ended */
    GHashTable *given_up; /* the hold that a condition wait ended, if it began another */
    GArray *waiters;      /* InvocationId: the calls that only a hold shows to have waited */
} Holds;

static inline uint32_t holds_count(const Holds *holds)
{
    return holds->count;
}

/* It is inlined so that a caller pays only for the fields that it uses. */
__attribute__((always_inline)) static inline Hold holds_get(const Holds *holds, HoldId id)
{
    const StoredHold stored = holds->all[id];
    if (stored.acquire == NO_ID)
        return g_array_index(holds->others, Hold, stored.index);
    return (Hold){.lock = objects_of(holds->objects, stored.acquire),
                  .thread = tree_thread_of(holds->tree, stored.acquire),
                  .acquire = stored.acquire,
                  .release = stored.release,
                  .outer = NO_ID,
                  .start_ns = tree_start_ns(holds->tree, stored.acquire),
                  .end_ns = tree_start_ns(holds->tree, stored.release)};
}

/* How long it lasted, without its thread's stalls. */
static inline uint64_t holds_duration_ns(const Holds *holds, const Hold *hold)
{
    return hold->end_ns - hold->start_ns -
           stalls_within_ns(holds->stalls, hold->thread, hold->start_ns, hold->end_ns);
}

/* The hold that a call began, or else ended; or NO_ID. */
static inline HoldId holds_entry_of(const Holds *holds, InvocationId id)
{
    return near_ids_get(&holds->entries, id);
}

/* NO_ID if there is none. */
static inline HoldId holds_begun_by(const Holds *holds, InvocationId id)
{
    const HoldId hold = holds_entry_of(holds, id);
    return hold != NO_ID && holds_get(holds, hold).acquire == id ? hold : NO_ID;
}
