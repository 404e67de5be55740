#include "steer/matching.h"

#include "steer/bindings.h"
#include "steer/departure.h"
#include "steer/stacks.h"
#include "steer/turns.h"

/* The calls from the next step's stack that have been let pass. */
static __thread uint32_t skipped;
static __thread const Step *skipped_for;

static bool acts_on_memory(const Call *call)
{
    return call->function->action < ACTION_ACCEPT;
}

static bool is_known_by_stack(const Call *call, const Step *step)
{
    if (!stacks_match(call, plan_stack(plan, step->stack)))
        return false;
    if (skipped_for != step)
        skipped = 0;
    skipped_for = step;
    return skipped++ == step->skips;
}

/* Under --locks: whether the call is on one of the chosen objects, or is otherwise steered. */
static bool is_chosen(const Call *call, const Step *step)
{
    const bool is_alike = step && step->action == call->function->action;
    if (!acts_on_memory(call))
        return call->function->action == ACTION_ACCEPT ||
               (is_alike && is_known_by_stack(call, step));
    const uintptr_t address = (uintptr_t)call->arguments[0];
    if (bindings_object(address) != NO_ID)
        return true;
    if (!is_alike)
        return false;
    const uintptr_t known = bindings_address(step->object);
    return known == address || ((!known || plan_object(plan, step->object)->may_be_several) &&
                                is_known_by_stack(call, step));
}

static bool can_end_as(const Call *call, const Step *step)
{
    return step->outcome != OUTCOME_GIVES_UP || call->function->patience != BLOCKS;
}

const Step *matching_find_step(SteeredThread *self, const Call *call)
{
    const Step *step = self ? turn_next_step(self) : NULL;
    if (!plan->has_every_lock && !is_chosen(call, step))
        return NULL;
    if (!self)
        depart(DEPARTURE_UNKNOWN_THREAD, call, NULL);
    else if (!step && self->has_exited)
        depart(DEPARTURE_EXTRA_CALL, call, NULL);
    else if (!step)
        turn_await_end(self, false);
    else if (step->action != call->function->action || !can_end_as(call, step) ||
             !stacks_site_matches(call, plan_stack(plan, step->stack)))
        depart(DEPARTURE_OTHER_CALL, call, step);
    else if (acts_on_memory(call) && !bindings_bind(step->object, (uintptr_t)call->arguments[0]))
        depart(DEPARTURE_OTHER_OBJECT, call, step);
    else
        return step;
    return NULL;
}
