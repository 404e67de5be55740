/* The builder's quick way, for the calls that a large trace mostly holds. */
#include "graphsh/model/builder_state.h"

static inline bool returns_at_once(const TraceVisit *call)
{
    return !(call->flags & CALL_TIMED) && call->role != ROLE_SAMPLE &&
           call->role != ROLE_THREAD_START && call->role != ROLE_FUNCTION;
}

/* Leaves the path at the callers of a new call. Returns the id after those that it has used. */
static InvocationId open_callers(const TreeColumns *columns, InvocationId next, Path *path,
                                 const StackFrame *frames, StackFrameId frame, TreeThreadId thread)
{
    const uint32_t kept = overlay_stack(path, frames, frame, EVIDENCE_CALL);
    InvocationId parent = kept > 0 ? path->steps[kept - 1].invocation : NO_ID;
    const Step *end = &path->steps[--path->length];
    for (Step *step = &path->steps[kept]; step < end; step++) {
        store_invocation(columns, next, parent, frames[step->frame].site, thread, NO_ID);
        parent = step->invocation = next++;
    }
    return next;
}

const TraceVisit *builder_add_plain_calls(TreeBuilder *builder, const TraceVisit *first,
                                          const TraceVisit *end, TraceIds ids)
{
    TreeSummary *summary = &builder->tree->summary;
    const TreeColumns columns = builder->tree->columns;
    const StackFrame *frames = stacks_frames(builder->stacks);
    const uint32_t capacity = builder->capacity;
    InvocationId next = summary->invocations;
    uint64_t depths = 0;
    const TraceVisit *call = first;
    for (; call < end && returns_at_once(call) && ids.threads[call->thread] != NO_ID; call++) {
        const TreeThreadId thread = ids.threads[call->thread];
        const StackFrameId id = ids.frames[call->frame];
        const StackFrame frame = frames[id];
        ThreadState *state = &g_array_index(builder->threads, ThreadState, thread);
        if (frame.cut || frame.depth == 0 || frame.depth >= capacity - next ||
            state->pending->len > 0)
            break;
        Path *path = &state->whole;
        if (path->length != frame.depth || path->steps[frame.depth - 1].frame != frame.outer)
            next = open_callers(&columns, next, path, frames, id, thread);
        store_invocation(&columns, next, path->steps[frame.depth - 1].invocation,
                         frame.site | call_bits(call->role, false), thread, call->call);
        state->last_call = (Step){id, next++};
        state->cut.length = 0;
        depths += frame.depth;
    }
    summary->invocations = next;
    summary->stacks += (uint64_t)(call - first);
    summary->frames += (uint64_t)(call - first) + depths;
    return call;
}
