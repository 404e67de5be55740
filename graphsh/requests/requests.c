#include "common/order.h"
#include "graphsh/requests/attribution.h"
#include "graphsh/requests/paths.h"
#include "graphsh/requests/shapes.h"
#include "graphsh/requests/unseen.h"

/* Lists that each belong to one request, in ascending order, and end with NO_ID. */
typedef struct {
    uint32_t *first; /* by request */
    uint32_t *next;  /* by item */
} Chains;

struct Requests {
    const CallTree *tree;
    const Channels *channels;
    GArray *all, *shapes, *hand_offs; /* Request, RequestShape, HandOff */
    RequestId *served;                /* by invocation */
    InvocationId *next_call;          /* likewise */
    Chains calls, links, children;
};

/* Item i belongs to the request `stride` bytes after that of item i - 1, if not to NO_ID. */
static Chains chain(uint32_t requests, const RequestId *owners, size_t stride, uint32_t items)
{
    Chains chains = {g_new(uint32_t, requests), g_new(uint32_t, items)};
    for (RequestId id = 0; id < requests; id++)
        chains.first[id] = NO_ID;
    for (uint32_t item = items; item-- > 0;) {
        RequestId owner = *(const RequestId *)((const char *)owners + item * stride);
        if (owner != NO_ID) {
            chains.next[item] = chains.first[owner];
            chains.first[owner] = item;
        }
    }
    return chains;
}

#define CHAIN_FOR_EACH(item, chains, request) \
    for (uint32_t item = (chains).first[request]; (item) != NO_ID; (item) = (chains).next[item])

static void find_parents(Requests *requests, const Causes *causes)
{
    for (RequestId id = 0; id < requests->all->len; id++) {
        Request *request = &g_array_index(requests->all, Request, id);
        InvocationId send = causes_find(causes, request->first_read).cause;
        /* An earlier id rules out a circle. */
        if (send != NO_ID && requests->served[send] < id)
            request->parent = requests->served[send];
    }
}

static void *requests_new(Context *context)
{
    const CallTree *tree = context->tree;
    const Channels *channels = context_channels(context);
    const Causes *causes = context_causes(context);
    const Objects *objects = context_objects(context);
    Turns exchanges = turns_find(tree, channels);
    Requests *requests = g_new(Requests, 1);
    *requests = (Requests){
        .tree = tree, .channels = channels, .all = exchanges.requests, .served = exchanges.served};
    uint32_t count = requests->all->len;
    g_autoptr(Bitset) server_ends = exchanges.server_ends;
    if (count == 0)
        return requests;

    g_auto(Stints) stints;
    stints_init(&stints, tree);
    attribute_calls(&stints, &exchanges, channels, causes, objects);
    requests->hand_offs = paths_select(&stints, &exchanges, causes, objects);
    unseen_hand_offs_mark(&exchanges, &stints, requests->hand_offs);
    g_clear_pointer(&stints.of_call, g_free);
    find_parents(requests, causes);
    requests->calls =
        chain(count, requests->served, sizeof(RequestId), tree_summary(tree)->invocations);
    requests->links = chain(count, (RequestId *)requests->hand_offs->data, sizeof(HandOff),
                            requests->hand_offs->len);
    requests->children = chain(count, &requests_get(requests, 0)->parent, sizeof(Request), count);
    requests->shapes =
        request_shapes_find(requests->all, &stints, requests->calls.first, requests->calls.next);
    requests->next_call = g_steal_pointer(&stints.next_call);
    return requests;
}

static void chains_clear(Chains *chains)
{
    g_free(chains->first);
    g_free(chains->next);
}

static void requests_free(Requests *requests)
{
    g_array_unref(requests->all);
    g_clear_pointer(&requests->shapes, g_array_unref);
    g_clear_pointer(&requests->hand_offs, g_array_unref);
    g_free(requests->served);
    g_free(requests->next_call);
    chains_clear(&requests->calls);
    chains_clear(&requests->links);
    chains_clear(&requests->children);
    g_free(requests);
}

DEFINE_ANALYSIS(Requests, requests, "finding requests")

uint32_t requests_count(const Requests *requests)
{
    return requests->all->len;
}

const Request *requests_get(const Requests *requests, RequestId id)
{
    return &g_array_index(requests->all, Request, id);
}

uint32_t requests_shape_count(const Requests *requests)
{
    return requests->shapes ? requests->shapes->len : 0;
}

const RequestShape *requests_shape(const Requests *requests, ShapeId id)
{
    return &g_array_index(requests->shapes, RequestShape, id);
}

uint32_t requests_partial_count(const Requests *requests)
{
    uint32_t count = 0;
    for (RequestId id = 0; id < requests->all->len; id++)
        count += requests_get(requests, id)->may_be_partial;
    return count;
}

RequestId requests_of(const Requests *requests, InvocationId id)
{
    return requests->served[id];
}

void requests_append_calls(const Requests *requests, RequestId id, GArray *calls)
{
    CHAIN_FOR_EACH(call, requests->calls, id)
        g_array_append_val(calls, call);
}

InvocationId requests_next_call(const Requests *requests, InvocationId id)
{
    return requests->next_call[id];
}

/* The client's part in one of the server's reads or writes. */
static void add_messages(const Requests *requests, InvocationId id, Journey *journey)
{
    uint32_t count = 0;
    const Delivery *deliveries = channels_deliveries(requests->channels, id, &count);
    for (uint32_t i = 0; i < count; i++) {
        const Delivery *delivery = &deliveries[i];
        g_array_append_vals(journey->calls,
                            delivery->read == id ? &delivery->write : &delivery->read, 1);
        Link link = {delivery->read, delivery->write,
                     delivery->inferred ? LINK_INFERRED : LINK_RECORDED};
        g_array_append_val(journey->links, link);
    }
}

static void add_request(const Requests *requests, RequestId id, Journey *journey)
{
    EndId connection = requests_get(requests, id)->connection;
    CHAIN_FOR_EACH(call, requests->calls, id) {
        g_array_append_val(journey->calls, call);
        if (channels_end_of(requests->channels, call) == connection)
            add_messages(requests, call, journey);
    }
    CHAIN_FOR_EACH(index, requests->links, id) {
        Link link = g_array_index(requests->hand_offs, HandOff, index).link;
        /* The effect of a fork is a thread's outermost frame, which is no recorded call. */
        if (requests->served[link.cause] == id &&
            (requests->served[link.effect] == id ||
             tree_call_of(requests->tree, link.effect) == NO_ID))
            g_array_append_val(journey->links, link);
    }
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

Journey requests_journey(const Requests *requests, RequestId id)
{
    Journey journey = {g_array_new(false, false, sizeof(InvocationId)),
                       g_array_new(false, false, sizeof(Link))};
    g_autoptr(GArray) family = g_array_new(false, false, sizeof(RequestId));
    g_array_append_val(family, id);
    for (guint i = 0; i < family->len; i++) {
        RequestId member = g_array_index(family, RequestId, i);
        add_request(requests, member, &journey);
        CHAIN_FOR_EACH(child, requests->children, member)
            g_array_append_val(family, child);
    }
    sort_distinct(journey.calls);
    sort_distinct(journey.links);
    return journey;
}

void journey_clear(Journey *journey)
{
    g_array_unref(journey->calls);
    g_array_unref(journey->links);
}

void journey_assign(const Journey *journey, Graph *graph)
{
    const CallTree *tree = graph->tree;
    graph_clear(graph);
    for (guint i = 0; i < journey->calls->len; i++)
        for (InvocationId id = g_array_index(journey->calls, InvocationId, i);
             id != NO_ID && !bitset_has(graph->members, id); id = tree_parent_of(tree, id))
            bitset_add(graph->members, id);
    graph_add_links(graph, journey->links);
}
