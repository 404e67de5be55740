/* Which locks tie one request to another. */
#pragma once

#include "graphsh/locks/identities.h"
#include "graphsh/model/bitset.h"
#include "graphsh/requests/requests.h"

/* A lock counts for a request if its server asked for it. */
typedef struct {
    uint32_t *requests; /* by object, though it be several locks: for how many */
    Bitset *shared;     /* by object: what a member took is known to be one lock of two requests */
} LockSharing;

/* Takes linear time. */
LockSharing lock_sharing_find(Context *context, const Bitset *members);
void lock_sharing_clear(LockSharing *sharing);
