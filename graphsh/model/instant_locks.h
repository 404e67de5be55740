/* Instant lock calls are the locks and unlocks that did not wait, and have only one time. They are
 * nine in ten of a busy server's calls, so each pass over all calls has a short way for them. */
#pragma once

#include "graphsh/model/bitset_walk.h"
#include "graphsh/model/tree.h"

static inline bool tree_is_instant_lock_call(const CallTree *tree, InvocationId id)
{
    G_STATIC_ASSERT(ROLE_LOCK + 1 == ROLE_LOCK_SHARED && ROLE_LOCK + 2 == ROLE_UNLOCK);
    G_STATIC_ASSERT(SITE_TIMED_BIT == 1 << (SITE_ID_BITS + SITE_ROLE_BITS));
    const uint32_t role_if_instant =
        (tree->columns.sites[id] % (2 * SITE_TIMED_BIT)) >> SITE_ID_BITS;
    return role_if_instant - ROLE_LOCK <= ROLE_UNLOCK - ROLE_LOCK;
}

/* Its time is as from tree_call(). */
static inline WholeCall tree_instant_lock_call(const CallTree *tree, InvocationId id)
{
    const TreeThread *thread = tree_thread(tree, tree_thread_of(tree, id));
    WholeCall call = whole_calls_get(&thread->whole_calls, tree_call_of(tree, id));
    call.start_ns += thread->origin_ns;
    return call;
}

/* The invocations that tree_call_of() gives a call for. */
const Bitset *tree_recorded_calls(const CallTree *tree);
/* Those that are no instant lock calls, for the passes that have no use for these. */
const Bitset *tree_calls_but_instant_locks(const CallTree *tree);

/* One thread's recorded calls. If it has none, all is 0. */
typedef struct {
    InvocationId first, last;
    uint32_t count;
} CallExtent;

/* By thread. */
const CallExtent *tree_call_extents(const CallTree *tree);

/* Invocations come in order of time, so a pass can look at the time once for a block of them. It
 * begins with all 0. */
typedef struct {
    InvocationId end;
    uint64_t latest_ns;
} TimeBlock;

TimeBlock time_block_from(const CallTree *tree, InvocationId call); /* for the next */

/* A time by which a recorded call had begun. Calls must be asked about in order. */
static inline uint64_t time_block_latest_ns(TimeBlock *block, const CallTree *tree,
                                            InvocationId call)
{
    if (G_UNLIKELY(call >= block->end))
        *block = time_block_from(tree, call);
    return block->latest_ns;
}
