#include "graphsh/model/open_watched.h"

#include "graphsh/model/context_pointers.h"

static OpenWatched *innermost(const GArray *open)
{
    return open->len > 0 ? &g_array_index(open, OpenWatched, open->len - 1) : NULL;
}

void open_watched_add(GArray *open, InvocationId id, const StackFrame *frame,
                      const Evidence *evidence)
{
    const bool ends = evidence->flags & (CALL_RETURNED | CALL_BOUNDED);
    const OpenWatched call = {id, frame->depth, evidence->flags, frame->cut,
                              ends ? evidence->end_ns : UINT64_MAX};
    g_array_append_val(open, call);
}

void open_watched_close(GArray *open, OpenPath *whole, OpenPath *cut, uint64_t now_ns)
{
    for (const OpenWatched *call; (call = innermost(open)) && call->end_ns <= now_ns;) {
        OpenPath *path = call->is_cut ? cut : whole;
        path->length = MIN(path->length, call->depth);
        g_array_set_size(open, open->len - 1);
    }
}

static uint32_t depth_of(const CallTree *tree, const Evidence *evidence)
{
    const Trace *trace = tree_thread(tree, evidence->thread)->trace;
    return trace_frame(trace, trace_call(trace, evidence->call).frame)->depth;
}

static uint64_t call_address_at(const Trace *trace, CallId call, uint32_t depth)
{
    const TraceFrame *frame = trace_frame(trace, trace_call(trace, call).frame);
    while (frame->depth > depth)
        frame = trace_frame(trace, frame->parent);
    return frame->call_address;
}

/* A function that was reached by a tail call returns to where the watched one was called. */
static bool may_have_jumped(const CallTree *tree, const OpenWatched *call, const Evidence *evidence)
{
    if (evidence->call == NO_ID)
        return true;
    const Trace *trace = tree_thread(tree, evidence->thread)->trace;
    const bool is_next_call =
        evidence->kind == EVIDENCE_WATCHED && depth_of(tree, evidence) == call->depth;
    return !is_next_call &&
           call_address_at(trace, evidence->call, call->depth) ==
               call_address_at(trace, tree_call_of(tree, call->invocation), call->depth);
}

/* The recorder bounds a call by the next probe, but any stack of its callers shows it to be over.
 * That does not hold for a coroutine, whose callers look like those of the next. */
static void tighten_bound(CallTree *tree, const OpenWatched *call, uint64_t now_ns)
{
    if (call->flags & CALL_BOUNDED && tree_coroutine_of(tree, call->invocation) == 0)
        g_hash_table_insert(tree->earlier_bounds, GUINT_TO_POINTER(call->invocation),
                            GSIZE_TO_POINTER(now_ns));
}

/* Whether a stack from the place where a watched function was called is that of its tail call.
 * Without a true end, its caller may as well have gone on to another function of the program. But
 * a boundary call is taken to be its own, and bounds it either way. */
static bool accept_jump(CallTree *tree, OpenWatched *call, const Evidence *evidence)
{
    if (!(call->flags & CALL_BOUNDED))
        return call->flags & CALL_RETURNED;
    if (evidence->kind != EVIDENCE_CALL || !(evidence->flags & CALL_TIMED) ||
        evidence->end_ns > call->end_ns || depth_of(tree, evidence) != call->depth)
        return false;
    call->end_ns = evidence->end_ns;
    tighten_bound(tree, call, call->end_ns);
    return true;
}

InvocationId open_watched_leave(GArray *open, CallTree *tree, const Evidence *evidence,
                                uint32_t kept, bool is_cut, InvocationId floor)
{
    for (OpenWatched *call; (call = innermost(open)) && call->invocation >= floor;) {
        if (call->is_cut == is_cut) {
            if (call->depth < kept)
                break;
            if (evidence->flags & CALL_TAIL_CALLED)
                return call->invocation;
            if (call->depth == kept && may_have_jumped(tree, call, evidence))
                return accept_jump(tree, call, evidence) ? call->invocation : NO_ID;
            if (kept > 0 && !is_cut)
                tighten_bound(tree, call, evidence->start_ns);
        } else if (is_cut) {
            break;
        }
        g_array_set_size(open, open->len - 1);
    }
    return NO_ID;
}
