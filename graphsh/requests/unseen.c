#include "graphsh/requests/unseen.h"

#include "common/id_table.h"

static Request *request_at(const Turns *exchanges, RequestId id)
{
    return &g_array_index(exchanges->requests, Request, id);
}

/* Whether the thread that read a request, and will answer it, passes it to another. */
static bool goes_out(const Turns *exchanges, const CallTree *tree, const HandOff *hand_off)
{
    const Request *request = request_at(exchanges, hand_off->request);
    const Link *link = &hand_off->link;
    TreeThreadId thread = tree_thread_of(tree, request->first_read);
    return exchanges->served[link->cause] == hand_off->request &&
           exchanges->served[link->effect] == hand_off->request &&
           link->cause > request->first_read && tree_thread_of(tree, link->cause) == thread &&
           tree_thread_of(tree, link->effect) != thread &&
           tree_thread_of(tree, request->last_write) == thread;
}

void unseen_hand_offs_mark(Turns *exchanges, const Stints *stints, const GArray *hand_offs)
{
    g_autoptr(Bitset) seen = bitset_new(exchanges->requests->len);
    g_autoptr(GHashTable) ways = id_table_new(); /* one of those, by its places of read and reply */
    for (guint i = 0; i < hand_offs->len; i++) {
        const HandOff *hand_off = &g_array_index(hand_offs, HandOff, i);
        if (!goes_out(exchanges, stints->tree, hand_off))
            continue;
        const Request *request = request_at(exchanges, hand_off->request);
        bitset_add(seen, hand_off->request);
        id_table_set(ways, stints_place_of(stints, request->first_read),
                     stints_place_of(stints, request->last_write), hand_off->request);
    }
    for (RequestId id = 0; id < exchanges->requests->len; id++) {
        Request *request = request_at(exchanges, id);
        request->may_be_partial =
            !bitset_has(seen, id) &&
            stints->of_call[request->first_read] != stints->of_call[request->last_write] &&
            id_table_get(ways, stints_place_of(stints, request->first_read),
                         stints_place_of(stints, request->last_write)) != NO_ID;
    }
}
