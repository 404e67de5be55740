#include "graphsh/locks/sharing.h"

uint32_t *lock_requests_count(const LockFacts *facts, const Requests *requests)
{
    uint32_t *counts = g_new0(uint32_t, objects_count(facts->objects) + 1);
    g_autofree uint32_t *latest = g_new0(uint32_t, objects_count(facts->objects) + 1); /* plus 1 */
    for (RequestId request = 0; request < requests_count(requests); request++) {
        g_auto(Journey) journey = requests_journey(requests, request);
        for (guint i = 0; i < journey.calls->len; i++) {
            const InvocationId id = g_array_index(journey.calls, InvocationId, i);
            const ObjectId lock = objects_lock_of(facts->objects, id);
            const RequestId served = requests_of(requests, id);
            /* A request that is passed on lies in two journeys. */
            if (lock == NO_ID || latest[lock] == request + 1 ||
                (served != request && served != NO_ID))
                continue;
            if (holds_begun_by(facts->holds, id) != NO_ID ||
                role_takes_lock(tree_role_of(facts->tree, id))) {
                latest[lock] = request + 1;
                counts[lock]++;
            }
        }
    }
    return counts;
}
