/* The orders in which threads took locks, as far as they could be part of a deadlock. Finding them
 * takes linear time. */
#pragma once

#include "graphsh/locks/deadlock_list.h"
#include "graphsh/locks/identities.h"
#include "graphsh/model/bitset.h"

typedef struct {
    ObjectId lock;
    uint32_t shared; /* 1 if held for reading */
} HeldLock;

/* A thread asked for `to`, with no way to give up, while it held `from`. */
typedef struct {
    ObjectId from, to;
    HoldId outer, inner; /* of those two, the first time that it did so */
    TreeThreadId thread;
    bool from_shared, to_shared;
    uint32_t held, held_count; /* its part of Orders.held: all that it held, `from` included */
} LockOrder;

typedef struct {
    GArray *list; /* LockOrder, by `from` and then `to`. Each lies on a cycle of locks */
    GArray *held;
    uint32_t too_deep;                /* as in Deadlocks */
    const LockIdentities *identities; /* may be NULL if the list is empty */
    Bitset *unproven; /* by lock: its holds in `held` are not known to be all of one lock */
} Orders;

Orders orders_find(Context *context);
void orders_clear(Orders *orders);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Orders, orders_clear)
