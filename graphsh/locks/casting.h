/* Chooses one order for each edge of a path of locks, so that all could be under way at once: each
 * on a thread of its own, no lock held twice but for reading, and each thread blocked by the next.
 */
#pragma once

#include "graphsh/locks/orders.h"

typedef struct Casting Casting;

/* The orders between two locks: a part of Orders.list. */
typedef struct {
    uint32_t first, end;
} Edge;

/* Work is taken from `*budget`. Once that is negative, nothing more is found. */
Casting *casting_new(Context *context, const Orders *orders, int64_t *budget);
void casting_free(Casting *casting);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Casting, casting_free)

/* From now on, the locks of Orders.unproven may be held twice. The path must be empty. */
void casting_ignore_unproven(Casting *casting);

/* One of those that the choices hold twice, straight after a push that succeeded, or NO_ID. */
ObjectId casting_find_ignored_gate(const Casting *casting);

/* Adds an edge to the path if there is then still a choice. With `closes`, it leads to the start.
 */
bool casting_push(Casting *casting, Edge edge, bool closes);
void casting_pop(Casting *casting);

/* The choice for an edge, straight after a push that succeeded. */
const Order *casting_get(const Casting *casting, uint32_t index);
