#include "graphsh/requests/cuts.h"

#include "common/order.h"

/* Lower is better. Each counts from the first candidate, and a caller's id grows with its depth. */
typedef struct {
    int64_t misplaced, held, caller;
} CutCost;

CallIndex cuts_between(const Loops *loops, const ThreadCalls *calls, CallIndex earlier,
                       CallIndex later, bool prefers_first)
{
    CallIndex best = NO_ID;
    CutCost least = {0}, cost = {0};
    for (CallIndex at = earlier + 1; at <= later; at++) {
        const int order =
            COMPARE(cost.misplaced, least.misplaced) ?: COMPARE(cost.held, least.held);
        if (order <= 0) {
            const InvocationId caller =
                tree_common_caller(calls->tree, calls->all[at - 1].id, calls->all[at].id);
            cost.caller = caller == NO_ID ? -1 : (int64_t)caller;
            if (best == NO_ID || order < 0 || cost.caller < least.caller ||
                (cost.caller == least.caller && !prefers_first)) {
                best = at;
                least = cost;
            }
        }
        cost.misplaced += loops_has(loops, calls, at, STACK_LEADING) -
                          loops_has(loops, calls, at, STACK_TRAILING);
        cost.held += (calls->actions[at] == ACTION_LOCK) - (calls->actions[at] == ACTION_UNLOCK);
    }
    return best;
}

/* The function that `loop` called on the way to a call. */
static TreeFunctionId branch_of(const ThreadCalls *calls, InvocationId loop, CallIndex at)
{
    InvocationId id = calls->all[at].id;
    while (tree_parent_of(calls->tree, id) != loop && tree_parent_of(calls->tree, id) != NO_ID)
        id = tree_parent_of(calls->tree, id);
    return tree_function_of(calls->tree, id);
}

CallIndex cuts_next_iteration(const ThreadCalls *calls, CallIndex read, CallIndex end)
{
    const InvocationId loop =
        tree_common_caller(calls->tree, calls->all[read].id, calls->all[end - 1].id);
    const TreeFunctionId asking = branch_of(calls, loop, read);
    /* It passes work on where it last wakes another thread or, if it never does, last unlocks. */
    TreeFunctionId giving = NO_ID;
    for (CallIndex at = end; --at > read;) {
        const CallAction action = calls->actions[at];
        const bool wakes = action == ACTION_EVENTFD_WRITE || action == ACTION_PIPE_WRITE;
        if ((!wakes && (action != ACTION_UNLOCK || giving != NO_ID)) ||
            branch_of(calls, loop, at) == asking)
            continue;
        giving = branch_of(calls, loop, at);
        if (wakes)
            break;
    }
    bool has_given = false;
    for (CallIndex at = read + 1; giving != NO_ID && at < end; at++) {
        const TreeFunctionId branch = branch_of(calls, loop, at);
        if (has_given && branch == asking)
            return at;
        has_given |= branch == giving;
    }
    return NO_ID;
}
