#include "graphsh/import/inner_calls.h"

struct InnerCalls {
    const Trace *trace;
    LockEvidence *evidence;
    bool *is_lock_function; /* by function */
    TraceVisit *outer;      /* by thread: the lock function's call that it may be in; or no frame */
};

/* NULL if there are none. */
static bool *find_lock_functions(const Trace *trace)
{
    bool *is_lock_function = NULL;
    for (BoundaryId id = 0; id < trace_summary(trace)->boundaries; id++) {
        const TraceBoundary *boundary = trace_boundary(trace, id);
        if (!(boundary->flags & BOUNDARY_OWN_LOCK) || boundary->flags & BOUNDARY_RELEASES_ALL ||
            boundary->function == NO_ID)
            continue;
        is_lock_function = is_lock_function ?: g_new0(bool, trace_summary(trace)->functions);
        is_lock_function[boundary->function] = true;
    }
    return is_lock_function;
}

InnerCalls *inner_calls_new(const Trace *trace, LockEvidence *evidence)
{
    bool *is_lock_function = find_lock_functions(trace);
    if (!is_lock_function)
        return NULL;
    InnerCalls *inner = g_new(InnerCalls, 1);
    *inner = (InnerCalls){trace, evidence, is_lock_function,
                          g_new(TraceVisit, trace_summary(trace)->threads + 1)};
    for (ThreadId id = 0; id < trace_summary(trace)->threads; id++)
        inner->outer[id].frame = NO_ID;
    return inner;
}

void inner_calls_free(InnerCalls *inner)
{
    g_free(inner->is_lock_function);
    g_free(inner->outer);
    g_free(inner);
}

/* A release has no recorded end, and the next call from its place may be another function's. A
 * release wakes others, and may first back off with a sleep while the lock's queue is busy. */
static bool may_end_release(const InnerCalls *inner, const TraceVisit *call,
                            const TraceVisit *outer)
{
    const Trace *trace = inner->trace;
    if (inner->is_lock_function[trace_frame(trace, call->frame)->function])
        return call->role == outer->role &&
               trace_call(trace, call->call).object == trace_call(trace, outer->call).object;
    return call->role == ROLE_UNLOCK || call->role == ROLE_SEM_POST ||
           call->role == ROLE_FUTEX_WAKE || call->role == ROLE_COND_SIGNAL ||
           call->role == ROLE_COND_BROADCAST || call->role == ROLE_SLEEP;
}

/* After a tail jump the lock function is not on the stack, but the place that called it is. */
static bool is_within(const InnerCalls *inner, const TraceVisit *call, const TraceVisit *outer)
{
    const Trace *trace = inner->trace;
    const bool has_ended = outer->flags & CALL_TIMED &&
                           outer->flags & (CALL_RETURNED | CALL_BOUNDED) &&
                           outer->end_ns < call->start_ns;
    if (outer->frame == NO_ID || outer->frame == call->frame || has_ended)
        return false;
    const TraceFrame *lock = trace_frame(trace, outer->frame);
    const TraceFrame *frame = trace_frame(trace, call->frame);
    while (frame->depth > lock->depth)
        frame = trace_frame(trace, frame->parent);
    if (frame == lock)
        return true;
    return frame->parent == lock->parent && frame->parent != NO_ID &&
           !(frame->flags & FRAME_INLINED) && frame->call_address == lock->call_address &&
           (outer->flags & CALL_TIMED || may_end_release(inner, call, outer));
}

static void add_evidence(InnerCalls *inner, const TraceVisit *call, const TraceVisit *outer)
{
    const bool has_blocked =
        call->flags & CALL_WAITED || call->role == ROLE_FUTEX_WAIT || call->role == ROLE_COND_WAIT;
    if (has_blocked && role_takes_lock(outer->role))
        lock_evidence_add_wait(inner->evidence, inner->trace, outer->call);
    if (outer->flags & CALL_BOUNDED && call->flags & CALL_RETURNED)
        lock_evidence_set_end(inner->evidence, inner->trace, outer->call, call->end_ns);
    if (call->role <= ROLE_UNLOCK)
        lock_evidence_add_inner_lock(inner->evidence, trace_call(inner->trace, call->call).object);
}

static bool is_inner(InnerCalls *inner, const TraceVisit *call)
{
    TraceVisit *outer = &inner->outer[call->thread];
    if (!is_within(inner, call, outer)) {
        *outer = *call;
        if (!inner->is_lock_function[trace_frame(inner->trace, call->frame)->function])
            outer->frame = NO_ID;
        return false;
    }
    const bool synchronises = call->role >= ROLE_LOCK && call->role <= ROLE_FUTEX_WAKE &&
                              call->role != ROLE_LOCK_INIT && call->role != ROLE_LOCK_DESTROY;
    if (synchronises)
        add_evidence(inner, call, outer);
    return synchronises;
}

size_t inner_calls_remove(InnerCalls *inner, TraceVisit *calls, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!is_inner(inner, &calls[i]))
            calls[kept++] = calls[i];
    return kept;
}
