/* When the recorder held threads up: to learn a new stack or descriptor, for room in a full
 * ring, or at a breakpoint. Times are as from tree_call(). */
#pragma once

#include "graphsh/model/tree.h"

typedef struct Stalls Stalls;

Stalls *stalls_new(const CallTree *tree);
void stalls_free(Stalls *stalls);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stalls, stalls_free)

/* How much of a span a thread was held up for; with NO_ID, any thread. Takes logarithmic time. */
uint64_t stalls_within_ns(const Stalls *stalls, TreeThreadId thread, uint64_t start_ns,
                          uint64_t end_ns);
