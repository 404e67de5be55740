#include "graphsh/view/sampled_callers.h"

#include "graphsh/requests/thread_samples.h"

/* A caller's id is below its callee's. */
static InvocationId common_caller(const CallTree *tree, InvocationId one, InvocationId other)
{
    while (one != other && one != NO_ID && other != NO_ID) {
        InvocationId *later = one > other ? &one : &other;
        *later = tree_parent_of(tree, *later);
    }
    return one == other ? one : NO_ID;
}

/* The innermost invocation that holds every sample of the step's function, or NO_ID. */
static InvocationId holder_of_samples(Context *context, const CriticalStep *step)
{
    const CallTree *tree = context->tree;
    const SampleRange samples =
        thread_samples_within(context_thread_samples(context), tree_thread_of(tree, step->call),
                              step->start_ns, step->end_ns);
    InvocationId holder = NO_ID;
    for (const TimedSample *sample = samples.begin; sample != samples.end; sample++) {
        InvocationId id = sample->innermost;
        while (id != NO_ID && tree_function_of(tree, id) != step->function)
            id = tree_parent_of(tree, id);
        if (id != NO_ID &&
            (holder = holder == NO_ID ? id : common_caller(tree, holder, id)) == NO_ID)
            break;
    }
    return holder;
}

static const TreeFunction *function_of(const CallTree *tree, InvocationId id)
{
    return tree_function(tree, tree_function_of(tree, id));
}

GArray *sampled_callers_find(Context *context, const TimeShare *share)
{
    const CallTree *tree = context->tree;
    GArray *callers = ARRAY_OF(TreeFunctionId);
    if (!share->has_run_function || share->calls > 1 || share->step.kind != CRITICAL_RUNNING)
        return callers;
    InvocationId id = holder_of_samples(context, &share->step);
    const InvocationId drawn = common_caller(tree, id, share->step.call);
    for (InvocationId caller; drawn != NO_ID && id != drawn; id = caller) {
        const TreeFunctionId function = tree_function_of(tree, id);
        caller = tree_parent_of(tree, id);
        if (function != share->step.function && function_has_name(function_of(tree, id)) &&
            !g_str_equal(function_of(tree, id)->module, function_of(tree, caller)->module))
            g_array_append_val(callers, function);
    }
    return callers;
}
