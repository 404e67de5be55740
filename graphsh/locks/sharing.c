#include "graphsh/locks/sharing.h"

#include "graphsh/requests/request_calls.h"

#define SEVERAL UINT32_MAX

typedef struct {
    const Holds *holds;
    const LockIdentities *identities;
    const Requests *requests;
    uint32_t *counts, *latest; /* by object: how many requests asked for it, and 1 + the last */
    uint32_t *askers;          /* by identity: 0 for no request, 1 + the only one, or SEVERAL */
} AskerCounter;

static inline void count_call(AskerCounter *counter, RequestId request, InvocationId id)
{
    const Holds *holds = counter->holds;
    const Role role = tree_role_of(holds->tree, id);
    if (!role_takes_lock(role) && (role != ROLE_COND_WAIT || holds_begun_by(holds, id) == NO_ID))
        return;
    const ObjectId lock = objects_lock_of(holds->objects, id);
    uint32_t *asker = &counter->askers[lock_identity_of(counter->identities, id)];
    if (counter->latest[lock] == request + 1 && (*asker == request + 1 || *asker == SEVERAL))
        return;
    /* A call that requests share counts for the first. */
    const RequestId served = requests_of(counter->requests, id);
    if (served != request && served != NO_ID)
        return;
    counter->counts[lock] += counter->latest[lock] != request + 1;
    counter->latest[lock] = request + 1;
    *asker = *asker == 0 || *asker == request + 1 ? request + 1 : SEVERAL;
}

static void count_requests(AskerCounter *counter, const ThreadCalls *calls)
{
    for (RequestId request = 0; request < requests_count(counter->requests); request++) {
        uint32_t count;
        const CallRange *first = requests_ranges(counter->requests, request, &count);
        for (const CallRange *range = first; range < first + count; range++)
            for (CallIndex at = range->begin; at < range->end; at++)
                if (calls->actions[at] != ACTION_UNLOCK)
                    count_call(counter, request, calls->all[at].id);
    }
}

static void mark_shared(const AskerCounter *counter, const Bitset *members, Bitset *shared)
{
    if (!counter->identities->by_call && bitset_count(members) == members->size) {
        for (ObjectId lock = 0; lock < shared->size; lock++)
            if (counter->askers[lock] == SEVERAL)
                bitset_add(shared, lock);
        return;
    }
    BITSET_FOR_EACH(id, members) {
        const ObjectId lock = objects_lock_of(counter->holds->objects, id);
        if (lock != NO_ID && counter->askers[lock_identity_of(counter->identities, id)] == SEVERAL)
            bitset_add(shared, lock);
    }
}

LockSharing lock_sharing_find(Context *context, const Bitset *members)
{
    const Requests *requests = context_requests(context);
    const LockIdentities *identities = context_lock_identities(context);
    const uint32_t count = objects_count(context_objects(context));
    const LockSharing sharing = {g_new0(uint32_t, count + 1), bitset_new(count)};
    g_autofree uint32_t *latest = g_new0(uint32_t, count + 1);
    g_autofree uint32_t *askers = g_new0(uint32_t, identities->count + 1);
    AskerCounter counter = {context_holds(context), identities, requests,
                            sharing.requests,       latest,     askers};
    if (requests_count(requests) > 0)
        count_requests(&counter, context_thread_calls(context));
    if (requests_count(requests) >= 2)
        mark_shared(&counter, members, sharing.shared);
    return sharing;
}

void lock_sharing_clear(LockSharing *sharing)
{
    g_free(sharing->requests);
    g_free(sharing->shared);
}
