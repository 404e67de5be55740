#include "graphsh/locks/identities.h"

#include "common/column.h"
#include "graphsh/locks/thread_ends.h"

typedef struct {
    bool may_be_several;
    LockIdentity latest; /* its ObjectId, until it is used */
    uint64_t in_use_until_ns;
} LockUse;

/* A call that never returned may have been left, by cancellation or a jump. */
static inline uint64_t end_of_use_ns(const Holds *holds, const ThreadEnd *end, InvocationId id,
                                     uint64_t return_ns)
{
    if (end->wait == id)
        return end->end_ns;
    const HoldId begun = holds_begun_by(holds, id);
    return begun != NO_ID && holds_get(holds, begun).release != NO_ID
               ? holds_get(holds, begun).end_ns
               : return_ns;
}

static void follow_uses(LockIdentities *identities, LockUse *locks)
{
    const Holds *holds = identities->holds;
    const CallTree *tree = holds->tree;
    g_autofree ThreadEnd *ends = thread_ends_find(tree);
    identities->by_call = column_new(LockIdentity, identities->numbers.count);
    BitsetWalk calls = bitset_walk(tree_recorded_calls(tree));
    for (InvocationId id; bitset_walk_next(&calls, &id);) {
        const ObjectId lock = objects_lock_of(holds->objects, id);
        if (lock == NO_ID)
            continue;
        LockUse *state = &locks[lock];
        if (state->may_be_several) {
            const uint64_t start_ns = tree_start_ns(tree, id);
            const uint64_t end_ns = end_of_use_ns(
                holds, &ends[tree_thread_of(tree, id)], id,
                tree_is_instant_lock_call(tree, id) ? start_ns : tree_end_ns(tree, id));
            if (state->latest == lock || start_ns > state->in_use_until_ns)
                state->latest = identities->count++;
            state->in_use_until_ns = MAX(state->in_use_until_ns, end_ns);
        }
        identities->by_call[call_numbers_of(&identities->numbers, id)] = state->latest;
    }
}

static void *lock_identities_new(Context *context)
{
    const Objects *objects = context_objects(context);
    const uint32_t count = objects_count(objects);
    LockIdentities *identities = g_new(LockIdentities, 1);
    *identities =
        (LockIdentities){context_holds(context), call_numbers_new(context->tree), NULL, count};
    g_autofree LockUse *locks = g_new0(LockUse, count + 1);
    bool any_may_be_several = false;
    for (ObjectId id = 0; id < count; id++) {
        locks[id].latest = id;
        locks[id].may_be_several =
            objects_get(objects, id)->kind == OBJECT_LOCK && objects_may_be_several(objects, id);
        any_may_be_several |= locks[id].may_be_several;
    }
    if (any_may_be_several)
        follow_uses(identities, locks);
    return identities;
}

static void lock_identities_free(LockIdentities *identities)
{
    call_numbers_clear(&identities->numbers);
    g_free(identities->by_call);
    g_free(identities);
}

DEFINE_ANALYSIS(LockIdentities, lock_identities, "telling locks apart")
