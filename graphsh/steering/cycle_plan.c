#include "graphsh/steering/cycle_plan.h"

#include "common/fail.h"

#define LEAST_HOLD_NS UINT64_C(250000000)
#define MOST_HOLD_NS UINT64_C(5000000000)

/* A lock that was taken before the recording may be taken from any stack. */
static uint32_t stack_of(PlanFile *file, const CallTree *tree, InvocationId id)
{
    if (id != NO_ID)
        return plan_file_stack(file, tree_call(tree, id).frame);
    return g_array_append_val(file->stacks, (SteeredStack){0})->len - 1;
}

bool cycle_plan_fill(PlanFile *file, const CallTree *tree, const Deadlock *cycle, GError **error)
{
    if (cycle->steps->len > MAX_EDGES)
        return fail(error, "a cycle of more than %d locks cannot be tried", MAX_EDGES);
    uint64_t first_ns = UINT64_MAX, last_ns = 0;
    FOR_EACH(DeadlockStep, step, cycle->steps) {
        const CycleEdge edge = {stack_of(file, tree, step->took),
                                stack_of(file, tree, step->waits)};
        g_array_append_val(file->edges, edge);
        first_ns = MIN(first_ns, tree_call(tree, step->waits).end_ns);
        last_ns = MAX(last_ns, tree_call(tree, step->waits).end_ns);
    }
    /* The first thread to come has to be held until the last does. */
    file->header.hold_ns = MIN(LEAST_HOLD_NS + 2 * (last_ns - first_ns), MOST_HOLD_NS);
    return true;
}
