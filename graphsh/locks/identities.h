/* Which calls are known to be on one and the same lock. Finding that takes linear time.
 *
 * No call makes or ends a std::mutex, so those on the heap or a stack may follow each other at one
 * address, and are then one object. Uses of such an object are of one lock only as far as they
 * overlap in time: a hold, a wait for the lock, a condition wait with it. */
#pragma once

#include "graphsh/locks/lock_threads.h"
#include "graphsh/model/call_numbers.h"

typedef uint32_t LockIdentity; /* dense; a lock that cannot be several has its ObjectId */

typedef struct {
    const Holds *holds;
    CallNumbers numbers;
    LockIdentity *by_call; /* by call number; NULL if no lock may be several */
    uint32_t count;
} LockIdentities;

/* This finds the holds too. */
extern const Analysis lock_identities_analysis;
const LockIdentities *context_lock_identities(Context *context);

/* Of the lock that objects_lock_of() gives, which must be one. */
static inline LockIdentity lock_identity_of(const LockIdentities *identities, InvocationId id)
{
    return identities->by_call ? identities->by_call[call_numbers_of(&identities->numbers, id)]
                               : objects_lock_of(identities->holds->objects, id);
}

static inline LockIdentity lock_identity_of_hold(const LockIdentities *identities, const Hold *hold)
{
    return lock_identity_of(identities, hold->acquire != NO_ID ? hold->acquire : hold->release);
}
