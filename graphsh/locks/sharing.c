#include "graphsh/locks/sharing.h"

#define SEVERAL UINT32_MAX

static bool asks_for_lock(const CallTree *tree, const Holds *holds, InvocationId id)
{
    return holds_begun_by(holds, id) != NO_ID || role_takes_lock(tree_role_of(tree, id));
}

/* `askers` has, by identity, 0 for no request, 1 + the only one, or SEVERAL. */
static void count_requests(Context *context, const LockIdentities *identities,
                           const Requests *requests, uint32_t *counts, uint32_t *askers)
{
    const Objects *objects = context_objects(context);
    const Holds *holds = context_holds(context);
    g_autofree uint32_t *latest = g_new0(uint32_t, objects_count(objects) + 1); /* plus 1 */
    for (RequestId request = 0; request < requests_count(requests); request++) {
        g_auto(Journey) journey = requests_journey(requests, request);
        for (guint i = 0; i < journey.calls->len; i++) {
            const InvocationId id = g_array_index(journey.calls, InvocationId, i);
            const RequestId served = requests_of(requests, id);
            /* A request that is passed on lies in two journeys. */
            const ObjectId lock = objects_lock_of(objects, id);
            if ((served != request && served != NO_ID) || lock == NO_ID ||
                !asks_for_lock(context->tree, holds, id))
                continue;
            counts[lock] += latest[lock] != request + 1;
            latest[lock] = request + 1;
            uint32_t *asker = &askers[lock_identity_of(identities, id)];
            *asker = *asker == 0 || *asker == request + 1 ? request + 1 : SEVERAL;
        }
    }
}

LockSharing lock_sharing_find(Context *context, const LockIdentities *identities,
                              const Requests *requests, const Bitset *members)
{
    const Objects *objects = context_objects(context);
    const uint32_t count = objects_count(objects);
    const LockSharing sharing = {g_new0(uint32_t, count + 1), bitset_new(count)};
    g_autofree uint32_t *askers = g_new0(uint32_t, lock_identities_count(identities) + 1);
    count_requests(context, identities, requests, sharing.requests, askers);
    if (requests_count(requests) < 2)
        return sharing;
    BITSET_FOR_EACH(id, members) {
        const ObjectId lock = objects_lock_of(objects, id);
        if (lock != NO_ID && askers[lock_identity_of(identities, id)] == SEVERAL)
            bitset_add(sharing.shared, lock);
    }
    return sharing;
}

void lock_sharing_clear(LockSharing *sharing)
{
    g_free(sharing->requests);
    g_free(sharing->shared);
}
