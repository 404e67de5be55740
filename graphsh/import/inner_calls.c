#include "graphsh/import/inner_calls.h"

struct InnerCalls {
    const Trace *trace;
    LockEvidence *evidence;
    FrameId *lock_frames; /* by frame: the outermost lock function at or above it, or NO_ID */
    TraceVisit *outer;    /* by thread: its latest call of a lock function; no frame if NO_ID */
};

/* A frame that is recovered after a tail jump has a function of its own, with the same name. */
static GHashTable *find_function_names(const Trace *trace)
{
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
    for (BoundaryId id = 0; id < trace_summary(trace)->boundaries; id++) {
        const TraceBoundary *boundary = trace_boundary(trace, id);
        if (boundary->flags & BOUNDARY_OWN_LOCK && !(boundary->flags & BOUNDARY_RELEASES_ALL) &&
            boundary->function != NO_ID)
            g_hash_table_add(names, (char *)trace_function(trace, boundary->function)->name);
    }
    return names;
}

static FrameId *find_lock_frames(const Trace *trace, GHashTable *names)
{
    FrameId *lock_frames = g_new(FrameId, trace_summary(trace)->frames + 1);
    for (FrameId id = 0; id < trace_summary(trace)->frames; id++) {
        const TraceFrame *frame = trace_frame(trace, id);
        lock_frames[id] = frame->parent == NO_ID ? NO_ID : lock_frames[frame->parent];
        if (lock_frames[id] == NO_ID && !(frame->flags & FRAME_INLINED) &&
            g_hash_table_contains(names, trace_function(trace, frame->function)->name))
            lock_frames[id] = id;
    }
    return lock_frames;
}

InnerCalls *inner_calls_new(const Trace *trace, LockEvidence *evidence)
{
    g_autoptr(GHashTable) names = find_function_names(trace);
    if (g_hash_table_size(names) == 0)
        return NULL;
    InnerCalls *inner = g_new(InnerCalls, 1);
    *inner = (InnerCalls){trace, evidence, find_lock_frames(trace, names),
                          g_new(TraceVisit, trace_summary(trace)->threads + 1)};
    for (ThreadId id = 0; id < trace_summary(trace)->threads; id++)
        inner->outer[id].frame = NO_ID;
    return inner;
}

void inner_calls_free(InnerCalls *inner)
{
    g_free(inner->lock_frames);
    g_free(inner->outer);
    g_free(inner);
}

/* The lock function's own call is missing if it began before the recording, or was lost. */
static bool is_within(const InnerCalls *inner, const TraceVisit *call, const TraceVisit *outer)
{
    const FrameId lock_frame = inner->lock_frames[call->frame];
    const bool has_ended = outer->flags & CALL_TIMED &&
                           outer->flags & (CALL_RETURNED | CALL_BOUNDED) &&
                           outer->end_ns < call->start_ns;
    return outer->frame != NO_ID && !has_ended &&
           trace_frame(inner->trace, lock_frame)->parent ==
               trace_frame(inner->trace, outer->frame)->parent;
}

static void add_evidence(InnerCalls *inner, const TraceVisit *call, const TraceVisit *outer)
{
    const bool has_blocked =
        call->flags & CALL_WAITED || call->role == ROLE_FUTEX_WAIT || call->role == ROLE_COND_WAIT;
    if (has_blocked && (outer->role == ROLE_LOCK || outer->role == ROLE_LOCK_SHARED))
        lock_evidence_add_wait(inner->evidence, inner->trace, outer->call);
    if (outer->flags & CALL_BOUNDED && call->flags & CALL_RETURNED)
        lock_evidence_set_end(inner->evidence, inner->trace, outer->call, call->end_ns);
    if (call->role <= ROLE_UNLOCK)
        lock_evidence_add_inner_lock(inner->evidence, trace_call(inner->trace, call->call).object);
}

static bool is_inner(InnerCalls *inner, const TraceVisit *call)
{
    TraceVisit *outer = &inner->outer[call->thread];
    if (inner->lock_frames[call->frame] == NO_ID)
        return false;
    if (inner->lock_frames[call->frame] == call->frame) {
        *outer = *call;
        return false;
    }
    const bool synchronises = call->role >= ROLE_LOCK && call->role <= ROLE_FUTEX_WAKE &&
                              call->role != ROLE_LOCK_INIT && call->role != ROLE_LOCK_DESTROY;
    if (!synchronises || !is_within(inner, call, outer))
        return false;
    add_evidence(inner, call, outer);
    return true;
}

size_t inner_calls_remove(InnerCalls *inner, TraceVisit *calls, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!is_inner(inner, &calls[i]))
            calls[kept++] = calls[i];
    return kept;
}
