#include "common/order.h"
#include "graphsh/requests/requests.h"
#include "graphsh/requests/requests_data.h"

/* Whether a call moved bytes of an exchange, or there is no exchange to tell by. */
static bool may_carry(const Requests *requests, InvocationId id, ExchangeId exchange)
{
    uint32_t count = 0;
    const ExchangeShare *shares = exchanges_shares(requests->exchanges, id, &count);
    for (uint32_t i = 0; i < count; i++)
        if (shares[i].exchange == exchange)
            return true;
    return exchange == NO_ID;
}

/* The client's part in one of the server's reads or writes. */
static void add_messages(const Requests *requests, const Request *request, InvocationId id,
                         Journey *journey)
{
    if (!may_carry(requests, id, request->exchange))
        return;
    const ExchangeId peer = exchanges_get(requests->exchanges, request->exchange)->peer;
    uint32_t count = 0;
    const Delivery *deliveries = channels_deliveries(requests->channels, id, &count);
    for (uint32_t i = 0; i < count; i++) {
        const Delivery *delivery = &deliveries[i];
        const InvocationId other = delivery->read == id ? delivery->write : delivery->read;
        if (!may_carry(requests, other, peer))
            continue;
        g_array_append_val(journey->calls, other);
        const Link link = {delivery->read, delivery->write,
                           delivery->inferred ? LINK_INFERRED : LINK_RECORDED};
        g_array_append_val(journey->links, link);
    }
}

static void add_request(const Requests *requests, RequestId id, Journey *journey)
{
    const Request *request = &requests->all[id];
    const guint first = journey->calls->len;
    requests_append_calls(requests, id, journey->calls);
    requests_append_passed_calls(requests, id, journey->passed);
    for (guint i = first, end = journey->calls->len; request->root == NO_ID && i < end; i++) {
        const InvocationId call = g_array_index(journey->calls, InvocationId, i);
        if (channels_end_of(requests->channels, call) == request->connection)
            add_messages(requests, request, call, journey);
    }
    REQUEST_FOR_EACH(Link, link, requests->work.links, id)
    g_array_append_vals(journey->links, link, 1);
}

/* Each element begins with an id. */
static int compare_ids(const void *left, const void *right)
{
    InvocationId a = *(const InvocationId *)left, b = *(const InvocationId *)right;
    return COMPARE(a, b);
}

/* Keeps the first of those with one id. */
static void sort_distinct(GArray *array)
{
    g_array_sort(array, compare_ids);
    guint size = g_array_get_element_size(array), kept = 0;
    for (guint i = 0; i < array->len; i++) {
        const char *element = array->data + (gsize)i * size;
        if (kept == 0 || compare_ids(array->data + (gsize)(kept - 1) * size, element) != 0)
            memmove(array->data + (gsize)kept++ * size, element, size);
    }
    g_array_set_size(array, kept);
}

/* A hand-off's end may have been trimmed away. The effect of a fork is a thread's outermost frame,
 * which is no recorded call. */
static void drop_loose_links(const CallTree *tree, Journey *journey)
{
    guint kept = 0;
    FOR_EACH(Link, link, journey->links)
        if (journey_has_call(journey, link->cause) &&
            (tree_parent_of(tree, link->effect) == NO_ID ||
             journey_has_call(journey, link->effect)))
            g_array_index(journey->links, Link, kept++) = *link;
    g_array_set_size(journey->links, kept);
}

GArray *requests_family(const Requests *requests, RequestId id)
{
    GArray *family = ARRAY_OF(RequestId);
    g_array_append_val(family, id);
    for (guint i = 0; i < family->len; i++)
        for (RequestId child = requests->first_child[g_array_index(family, RequestId, i)];
             child != NO_ID; child = requests->next_sibling[child])
            g_array_append_val(family, child);
    return family;
}

Journey requests_journey(const Requests *requests, RequestId id)
{
    Journey journey = {ARRAY_OF(InvocationId), ARRAY_OF(InvocationId), ARRAY_OF(Link)};
    g_autoptr(GArray) family = requests_family(requests, id);
    FOR_EACH(RequestId, member, family)
        add_request(requests, *member, &journey);
    sort_distinct(journey.calls);
    drop_loose_links(requests->tree, &journey);
    sort_distinct(journey.links);
    return journey;
}

bool journey_has_call(const Journey *journey, InvocationId id)
{
    return g_array_binary_search(journey->calls, &id, compare_ids, NULL);
}

void journey_clear(Journey *journey)
{
    g_array_unref(journey->calls);
    g_array_unref(journey->passed);
    g_array_unref(journey->links);
}

static void add_with_callers(Graph *graph, const GArray *calls)
{
    FOR_EACH(InvocationId, call, calls)
        for (InvocationId id = *call; id != NO_ID && !bitset_has(graph->members, id);
             id = tree_parent_of(graph->tree, id))
            bitset_add(graph->members, id);
}

void journey_assign(const Journey *journey, Graph *graph)
{
    graph_clear(graph);
    add_with_callers(graph, journey->calls);
    add_with_callers(graph, journey->passed);
    graph_add_links(graph, journey->links);
}
