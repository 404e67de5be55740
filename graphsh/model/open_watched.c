#include "graphsh/model/open_watched.h"

#include "graphsh/model/context_pointers.h"

static const OpenWatched *innermost(const GArray *open)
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
        evidence->kind == EVIDENCE_WATCHED &&
        trace_frame(trace, trace_call(trace, evidence->call).frame)->depth == call->depth;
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

InvocationId open_watched_leave(GArray *open, CallTree *tree, const Evidence *evidence,
                                uint32_t kept, bool is_cut, InvocationId floor)
{
    for (const OpenWatched *call; (call = innermost(open)) && call->invocation >= floor;) {
        if (call->is_cut == is_cut) {
            if (call->depth < kept)
                break;
            if (evidence->flags & CALL_TAIL_CALLED)
                return call->invocation;
            /* Without a true end, its caller may as well have made another call from there. */
            if (call->depth == kept && may_have_jumped(tree, call, evidence))
                return call->flags & CALL_RETURNED ? call->invocation : NO_ID;
            if (kept > 0 && !is_cut)
                tighten_bound(tree, call, evidence->start_ns);
        } else if (is_cut) {
            break;
        }
        g_array_set_size(open, open->len - 1);
    }
    return NO_ID;
}
