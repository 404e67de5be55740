#include "graphsh/budgets/owners.h"

RequestId *owners_find(const Requests *requests, const Bitset *counted)
{
    const uint32_t count = requests_count(requests);
    g_autoptr(Bitset) held = bitset_new(count);
    bool is_choice = false;
    for (RequestId id = 0; id < count && !is_choice; id++)
        is_choice = bitset_has(counted, requests_get(requests, id)->first_read);
    if (!is_choice)
        bitset_fill(held);
    else
        BITSET_FOR_EACH(id, counted)
            if (requests_of(requests, id) != NO_ID)
                bitset_add(held, requests_of(requests, id));

    RequestId *owners = g_new(RequestId, count);
    for (RequestId id = 0; id < count; id++) {
        const RequestId parent = requests_get(requests, id)->parent;
        owners[id] = parent != NO_ID && owners[parent] != NO_ID ? owners[parent]
                     : bitset_has(held, id)                     ? id
                                                                : NO_ID;
    }
    return owners;
}
