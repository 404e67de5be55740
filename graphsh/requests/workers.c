#include "graphsh/requests/workers.h"

RequestId request_behind(const Attribution *state, InvocationId id)
{
    const Stint *stint = stints_holding(state->stints, id);
    return stint && !bitset_has(state->stints->repeats, id) ? if_unanswered(state, stint->request)
                                                            : NO_ID;
}

Link link_from_cause(const Attribution *state, InvocationId effect)
{
    Cause cause = causes_find(state->causes, effect);
    if (cause.cause == NO_ID)
        return NO_LINK;
    return (Link){effect, cause.cause, cause.inferred ? LINK_INFERRED : LINK_RECORDED};
}

Stint *begin_stint(Attribution *state, const Step *step, InvocationId first, RequestId request,
                   Link origin)
{
    Worker *worker = step->worker;
    Stint stint = {.first = first,
                   .last = step->id,
                   .request = request,
                   .origin = origin,
                   .continues = NO_ID,
                   .earlier = request == NO_ID ? NO_ID : state->latest[request],
                   .queue = NO_ID,
                   .anchor = NO_ID,
                   .is_polling = worker->is_polling};
    worker->stint = stints_add(state->stints, &stint, worker->stint);
    worker->is_free = false;
    if (request != NO_ID) {
        state->latest[request] = worker->stint;
        worker->has_served = true;
    }
    return current_stint(state, step);
}

Stint *reassign_stint(Attribution *state, StintId id, RequestId request)
{
    Stint stint = *stints_get(state->stints, id);
    stint.request = request;
    stint.earlier = state->latest[request];
    state->latest[request] = stints_add(state->stints, &stint, id);
    Worker *worker = &state->workers[tree_thread_of(state->tree, stint.first)];
    if (worker->stint == id)
        worker->stint = state->latest[request];
    return stints_get(state->stints, state->latest[request]);
}

InvocationId recent_wait(const Attribution *state, const Step *step)
{
    const Stint *stint = current_stint(state, step);
    InvocationId wait = step->worker->last_wait;
    return wait >= stint->first && (stint->anchor == NO_ID || wait > stint->anchor) ? wait : NO_ID;
}
