#include "graphsh/locks/identities.h"

#include "graphsh/locks/thread_ends.h"

struct LockIdentities {
    const Objects *objects;
    LockIdentity *by_invocation; /* NULL if no lock may be several */
    uint32_t count;
};

typedef struct {
    bool may_be_several;
    LockIdentity latest; /* or NO_ID */
    uint64_t in_use_until_ns;
} LockUse;

/* A call that never returned may have been left, by cancellation or a jump. */
static uint64_t end_of_use_ns(const Holds *holds, const ThreadEnd *end, InvocationId id,
                              const TreeCall *call)
{
    const HoldId begun = holds_begun_by(holds, id);
    const Hold *hold = begun == NO_ID ? NULL : holds_get(holds, begun);
    return end->wait == id                  ? end->end_ns
           : hold && hold->release != NO_ID ? hold->end_ns
                                            : call->end_ns;
}

static void follow_uses(LockIdentities *identities, Context *context, LockUse *locks)
{
    const uint32_t count = tree_summary(context->tree)->invocations;
    g_autofree ThreadEnd *ends = thread_ends_find(context->tree);
    const Holds *holds = context_holds(context);
    identities->by_invocation = g_new(LockIdentity, count);
    for (InvocationId id = 0; id < count; id++) {
        const ObjectId lock = identities->by_invocation[id] =
            objects_lock_of(identities->objects, id);
        if (lock == NO_ID || !locks[lock].may_be_several)
            continue;
        LockUse *state = &locks[lock];
        const TreeCall call = tree_call(context->tree, id);
        if (state->latest == NO_ID || call.start_ns > state->in_use_until_ns)
            state->latest = identities->count++;
        state->in_use_until_ns =
            MAX(state->in_use_until_ns,
                end_of_use_ns(holds, &ends[tree_thread_of(context->tree, id)], id, &call));
        identities->by_invocation[id] = state->latest;
    }
}

LockIdentities *lock_identities_new(Context *context)
{
    const uint32_t count = objects_count(context_objects(context));
    LockIdentities *identities = g_new(LockIdentities, 1);
    *identities = (LockIdentities){context_objects(context), NULL, count};
    g_autofree LockUse *locks = g_new0(LockUse, count + 1);
    bool any_may_be_several = false;
    for (ObjectId id = 0; id < count; id++) {
        locks[id].latest = NO_ID;
        locks[id].may_be_several = objects_get(identities->objects, id)->kind == OBJECT_LOCK &&
                                   objects_may_be_several(identities->objects, id);
        any_may_be_several |= locks[id].may_be_several;
    }
    if (any_may_be_several)
        follow_uses(identities, context, locks);
    return identities;
}

void lock_identities_free(LockIdentities *identities)
{
    g_free(identities->by_invocation);
    g_free(identities);
}

uint32_t lock_identities_count(const LockIdentities *identities)
{
    return identities->count;
}

LockIdentity lock_identity_of(const LockIdentities *identities, InvocationId id)
{
    return identities->by_invocation ? identities->by_invocation[id]
                                     : objects_lock_of(identities->objects, id);
}
