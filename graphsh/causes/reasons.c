#include "graphsh/causes/reasons.h"

static const char *action_of(CauseKind kind, Role role)
{
    switch (kind) {
    case CAUSE_CREATE:
        return "created this thread";
    case CAUSE_EXIT:
        return "ended the thread or process that this waited for";
    case CAUSE_FORK:
        return role == ROLE_EXEC ? "started this program" : "started this process";
    case CAUSE_SIGNAL:
        return role == ROLE_COND_BROADCAST ? "woke all that waited on" : "signalled";
    case CAUSE_POST:
        return "posted";
    case CAUSE_FUTEX:
        return "woke a waiter on";
    case CAUSE_UNLOCK:
        return "was the last to release";
    default:
        return "wrote";
    }
}

static const Delivery *find_delivery(Context *context, const Reason *reason)
{
    uint32_t count;
    const Delivery *deliveries =
        channels_deliveries(context_channels(context), reason->effect, &count);
    for (uint32_t i = 0; i < count; i++)
        if (deliveries[i].write == reason->cause && deliveries[i].read == reason->effect)
            return &deliveries[i];
    return NULL;
}

/* The lock that a call takes or gives up, or NO_ID. */
static ObjectId lock_of(const Objects *objects, InvocationId id)
{
    const ObjectId object = objects_of(objects, id);
    return object != NO_ID && objects_get(objects, object)->kind == OBJECT_LOCK
               ? object
               : objects_mutex_of(objects, id);
}

static Reason explain(Context *context, InvocationId effect, InvocationId from)
{
    Reason reason = {.effect = effect, .cause = from, .object = NO_ID};
    reason.delivery = find_delivery(context, &reason);
    const Cause cause = reason.delivery ? (Cause){from, CAUSE_MESSAGE, reason.delivery->inferred,
                                                  reason.delivery->doubt}
                                        : causes_find(context_causes(context), effect);
    const ObjectId lock = lock_of(context_objects(context), effect);
    if (cause.cause == from) {
        reason.kind = cause_kind_name(cause.kind);
        reason.action = action_of(cause.kind, tree_role_of(context->tree, from));
        reason.doubt = cause.inferred ? doubt_text(cause.doubt) : NULL;
        if (cause.kind >= CAUSE_SIGNAL && cause.kind <= CAUSE_UNLOCK)
            reason.object = objects_of(context_objects(context), effect);
    } else if (lock != NO_ID && lock == lock_of(context_objects(context), from)) {
        reason.kind = "queue";
        reason.action = "probably left work for this thread under";
        reason.doubt = "only the order in which the two threads held the lock was recorded";
        reason.object = lock;
    } else {
        reason.kind = "order";
        reason.action = "came first, on another thread";
        reason.doubt = causes_are_recorded(context_causes(context), effect)
                           ? "nothing recorded joins the two calls but their order"
                           : "this input records no causes, so calls were paired in order";
    }
    return reason;
}

GArray *reasons_find(Context *context, const Graph *graph, const Bitset *chosen)
{
    g_autoptr(Bitset) effects = bitset_copy(chosen);
    BITSET_FOR_EACH(member, chosen)
        for (InvocationId id = graph_step_up(graph, member);
             id != NO_ID && bitset_has(graph->hidden, id) && !bitset_has(effects, id);
             id = graph_step_up(graph, id))
            bitset_add(effects, id);

    GArray *reasons = ARRAY_OF(Reason);
    BITSET_FOR_EACH(id, effects) {
        const Link *link = graph_link(graph, id);
        const InvocationId cause = link ? link->cause
                                   : bitset_has(chosen, id)
                                       ? causes_find(context_causes(context), id).cause
                                       : NO_ID;
        if (cause != NO_ID) {
            const Reason reason = explain(context, id, cause);
            g_array_append_val(reasons, reason);
        }
    }
    return reasons;
}
