#include "graphsh/requests/workers.h"

RequestId request_behind(const Attribution *state, InvocationId id)
{
    const Stint *stint = stints_holding(state->stints, id);
    return stint ? if_unanswered(state, stint->request) : NO_ID;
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

InvocationId recent_wait(const Attribution *state, const Step *step)
{
    const Stint *stint = current_stint(state, step);
    InvocationId wait = step->worker->last_wait;
    return wait >= stint->first && (stint->anchor == NO_ID || wait > stint->anchor) ? wait : NO_ID;
}
