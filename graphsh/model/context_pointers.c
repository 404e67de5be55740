#include "graphsh/model/context_pointers.h"

static TraceContext context_of(const CallTree *tree, InvocationId id)
{
    const CallId call = tree_call_of(tree, id);
    if (call == NO_ID)
        return (TraceContext){0};
    return trace_call_context(tree_thread(tree, tree_thread_of(tree, id))->trace, call);
}

const ContextPointerId *tree_context_pointers(const CallTree *tree, InvocationId id,
                                              uint32_t *count)
{
    const TraceContext context = context_of(tree, id);
    *count = context.count;
    return context.pointers;
}

ContextPointerId tree_coroutine_of(const CallTree *tree, InvocationId id)
{
    const Trace *trace = tree_thread(tree, tree_thread_of(tree, id))->trace;
    return trace && trace_has_coroutines(trace) ? context_of(tree, id).coroutine : 0;
}
