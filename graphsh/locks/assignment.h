/* Assigns an order to each edge of a path of locks, so that all could be under way at once: each on
 * its own thread, no lock held twice except for reading, and each thread blocked by the next. */
#pragma once

#include "graphsh/locks/orders.h"

typedef struct Assignment Assignment;

/* The orders between two locks: a part of Orders.list. */
typedef struct {
    uint32_t first, end;
} LockEdge;

/* Work is taken from `*budget`. Once that is negative, nothing more is found. */
Assignment *assignment_new(Context *context, const Orders *orders, int64_t *budget);
void assignment_free(Assignment *assignment);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Assignment, assignment_free)

/* From now on, the locks of Orders.unproven may be held twice. The path must be empty. */
void assignment_ignore_unproven(Assignment *assignment);

/* One of those that the choices hold twice, straight after a push that succeeded, or NO_ID. */
ObjectId assignment_find_ignored_gate(const Assignment *assignment);

/* Adds an edge if the path then still has an assignment. With `closes`, it ends the cycle. */
bool assignment_push(Assignment *assignment, LockEdge edge, bool closes);
void assignment_pop(Assignment *assignment);

/* The choice for an edge, straight after a push that succeeded. */
const LockOrder *assignment_get(const Assignment *assignment, uint32_t index);
