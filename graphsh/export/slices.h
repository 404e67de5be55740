/* Lays invocations out along their threads, as slices that nest as in the call tree. It takes one
 * pass, and keeps only each thread's open path.
 *
 * A recorded thread is laid out by the times of its calls and samples. Any other has no times:
 * there a breakpoint takes one step, in an order shared by all threads, and a sample is as wide as
 * it weighs. */
#pragma once

#include "graphsh/model/graph.h"
#include "graphsh/profile/waiting.h"

typedef enum {
    SLICE_MEASURED, /* a call, from its entry to its return */
    SLICE_PARTIAL,  /* a call that lacks one of those, for as long as it is known to have waited */
    SLICE_BOUNDED,  /* a watched call, from its entry to a time by which it was over */
    SLICE_MOMENT,   /* a call of which only one time is known, and which has nothing inside */
    SLICE_SEEN,     /* any other invocation, from the first call or sample under it to the last */
    SLICE_KINDS
} SliceKind;

typedef struct {
    InvocationId id;
    SliceKind kind;
    /* A stack that was cut ends the slices of its thread, and they resume after it. */
    bool is_resumed;
    uint64_t start_ns;
    uint64_t end_ns; /* above start_ns; known only when it ends */
} Slice;

/* On each thread, slices begin in strictly rising time unless one is inside the other, and end
 * innermost first. Where recorded times would break that, they are put off by nanoseconds. */
typedef struct {
    /* Returns whether the start is to have a nanosecond to itself. */
    bool (*begin)(void *data, const Slice *slice);
    void (*end)(void *data, const Slice *slice);
    void *data;
} SliceVisitor;

/* Visits the graph's calls and samples with their stacks, members or not. A thread's start is only
 * the beginning of a span, unless it is `pinned`. */
void slices_visit(const Graph *graph, const Waiting *waiting, const Bitset *pinned,
                  const SliceVisitor *visitor);
