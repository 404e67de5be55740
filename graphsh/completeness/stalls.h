/* When the recorder held threads up: to learn a new stack or descriptor, for room in a full
 * ring, or at a breakpoint. Times are as from tree_call(). */
#pragma once

#include "graphsh/model/context.h"

typedef struct Stalls Stalls;

const Stalls *context_stalls(Context *context);

/* How much of a span a thread was held up for; with NO_ID, any thread. Takes logarithmic time. */
uint64_t stalls_within_ns(const Stalls *stalls, TreeThreadId thread, uint64_t start_ns,
                          uint64_t end_ns);

typedef struct {
    uint64_t start_ns, end_ns;
} StalledSpan;

/* Appends those parts of a span to `spans`, for one thread. */
void stalls_list_within(const Stalls *stalls, TreeThreadId thread, uint64_t start_ns,
                        uint64_t end_ns, GArray *spans);
