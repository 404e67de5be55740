/* Instant lock calls are the locks and unlocks that did not wait, and have only one time. They are
 * nine in ten of a busy server's calls, so each pass over all calls has a short way for them. */
#pragma once

#include "graphsh/model/bitset.h"
#include "graphsh/model/tree.h"

static inline bool tree_is_instant_lock_call(const CallTree *tree, InvocationId id)
{
    G_STATIC_ASSERT(ROLE_LOCK + 1 == ROLE_LOCK_SHARED && ROLE_LOCK + 2 == ROLE_UNLOCK);
    const Role role = tree_role_of(tree, id);
    return role >= ROLE_LOCK && role <= ROLE_UNLOCK && !tree_is_timed(tree, id);
}

/* Its time is as from tree_call(). */
static inline WholeCall tree_instant_lock_call(const CallTree *tree, InvocationId id)
{
    const TreeThread *thread = tree_thread(tree, tree_thread_of(tree, id));
    WholeCall call = whole_calls_get(&thread->whole_calls, tree_call_of(tree, id));
    call.start_ns += thread->origin_ns;
    return call;
}

/* All the other recorded calls, for the passes that have no use for these. */
const Bitset *tree_calls_but_instant_locks(const CallTree *tree);

/* Invocations come in order of time, so a pass can look at the time once for a block of them. */
enum { TIME_BLOCK = 128 };

/* No call begins later, of the block that begins with this invocation. */
uint64_t tree_block_latest_ns(const CallTree *tree, InvocationId first);
