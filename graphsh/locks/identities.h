/* Which calls are known to be on one and the same lock. Finding that takes linear time.
 *
 * No call makes or ends a std::mutex, so those on the heap or a stack may follow each other at one
 * address, and are then one object. Uses of such an object are of one lock only as far as they
 * overlap in time: a hold, a wait for the lock, a condition wait with it. */
#pragma once

#include "graphsh/locks/lock_threads.h"

typedef struct LockIdentities LockIdentities;
typedef uint32_t LockIdentity; /* dense; a lock that cannot be several has its ObjectId */

LockIdentities *lock_identities_new(Context *context);
void lock_identities_free(LockIdentities *identities);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LockIdentities, lock_identities_free)

uint32_t lock_identities_count(const LockIdentities *identities);

/* Of the lock that objects_lock_of() gives, which must be one. */
LockIdentity lock_identity_of(const LockIdentities *identities, InvocationId id);

static inline LockIdentity lock_identity_of_hold(const LockIdentities *identities, const Hold *hold)
{
    return lock_identity_of(identities, hold->acquire != NO_ID ? hold->acquire : hold->release);
}
