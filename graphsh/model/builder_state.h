/* What builder.c and plain_calls.c share. */
#pragma once

#include "graphsh/model/builder.h"
#include "graphsh/model/tree_layout.h"

typedef struct {
    StackFrameId frame;
    InvocationId invocation;
} Step;

/* The invocations still open, by the depth of their frames. */
typedef struct {
    Step *steps;
    uint32_t length, capacity;
} Path;

/* A call that is known to return later. What its thread does until then, in a signal handler or
 * a callback, happens inside it and cannot end its callers. */
typedef struct {
    InvocationId invocation;
    StackFrameId frame;
    uint64_t end_ns;
    Step *callers; /* saved when the first stack arrives inside it; else NULL */
} PendingCall;

typedef struct {
    /* Cut stacks have a path of their own, as they say nothing of the frames that they lack. */
    Path whole, cut;
    GArray *pending; /* of PendingCall, outermost first */
    Step last_call;  /* its frame is NO_ID once a sample has found the thread elsewhere */
} ThreadState;

struct TreeBuilder {
    CallTree *tree;
    Stacks *stacks;
    GArray *threads;   /* of ThreadState */
    uint32_t capacity; /* of the tree's arrays by invocation */
    uint32_t imports;
    uint64_t total_weight;
    GArray *paths;             /* by StackFrameId: its latest invocation as a path, plus 1; or 0 */
    GHashTable *earlier_paths; /* what `paths` held for other threads, by thread and frame */
};

/* What a recorded call adds to its site. */
static inline uint32_t call_bits(Role role, bool is_timed)
{
    return SITE_BOUNDARY_BIT | (is_timed ? SITE_TIMED_BIT : 0) | (uint32_t)role << SITE_ID_BITS;
}

static inline void store_invocation(const TreeColumns *columns, InvocationId id,
                                    InvocationId parent, uint32_t site, TreeThreadId thread,
                                    CallId call)
{
    columns->parents[id] = parent;
    columns->sites[id] = site;
    columns->calls[id] = call;
    columns->threads_low[id] = (uint16_t)thread;
    if (columns->threads_high)
        columns->threads_high[id] = (uint16_t)(thread >> THREAD_LOW_BITS);
    if (columns->weights)
        columns->weights[id] = 0;
}

/* Writes a stack's frames over the path, from the innermost out to the first that continues an
 * open invocation, so the cost is that of the new frames alone. Returns how many continue. */
static inline uint32_t overlay_stack(Path *path, const StackFrame *frames, StackFrameId innermost,
                                     EvidenceKind kind)
{
    uint32_t length = frames[innermost].depth + 1;
    if (length >= path->capacity) { /* with room to resume a call */
        path->capacity = 2 * length;
        path->steps = g_renew(Step, path->steps, path->capacity);
    }
    uint32_t open = kind == EVIDENCE_SAMPLE ? path->length : MIN(path->length, length - 1);
    uint32_t kept = length;
    for (StackFrameId frame = innermost; kept > 0; frame = frames[frame].outer) {
        if (kept <= open && path->steps[kept - 1].frame == frame)
            break;
        path->steps[--kept].frame = frame;
    }
    path->length = length;
    return kept;
}
