/* Pairs the two ends of each connection. */
#include "common/id_table.h"
#include "common/order.h"
#include "graphsh/traffic/addresses.h"
#include "graphsh/traffic/matching.h"

#include <string.h>

/* An end that has no peer yet. Those with equal keys may be each other's. */
typedef struct {
    uint64_t key[3];
    uint64_t first_ns;
    EndId id;
    bool side;
} Unpaired;

typedef bool Describe(const Traffic *traffic, const EndState *state, Unpaired *entry);
/* Each side is in order of time. */
typedef void Pair(Traffic *traffic, const Unpaired *a, uint32_t a_count, const Unpaired *b,
                  uint32_t b_count);

static int compare_unpaired(const void *left, const void *right)
{
    const Unpaired *a = left, *b = right;
    const int order = memcmp(a->key, b->key, sizeof a->key);
    if (order || a->side != b->side)
        return order ? order : a->side - b->side;
    return COMPARE(a->first_ns, b->first_ns);
}

static void pair_groups(Traffic *traffic, Describe *describe, Pair *pair)
{
    g_autoptr(GArray) list = ARRAY_OF(Unpaired);
    for (EndId id = 0; id < traffic->ends->len; id++) {
        const EndState *state = end_at(traffic, id);
        Unpaired entry = {.first_ns = state->first_ns, .id = id};
        if (state->end.peer == NO_ID && !state->listens && describe(traffic, state, &entry))
            g_array_append_val(list, entry);
    }
    g_array_sort(list, compare_unpaired);
    const Unpaired *all = (const Unpaired *)list->data;
    for (uint32_t first = 0, end = 0; first < list->len; first = end) {
        uint32_t middle = first;
        for (; end < list->len && memcmp(all[end].key, all[first].key, sizeof all->key) == 0; end++)
            middle += !all[end].side;
        if (first < middle && middle < end)
            pair(traffic, all + first, middle - first, all + middle, end - middle);
    }
}

static void join(Traffic *traffic, EndId a, EndId b, bool sure)
{
    end_at(traffic, a)->end.peer = b;
    end_at(traffic, b)->end.peer = a;
    if (!sure)
        end_at(traffic, a)->doubt = end_at(traffic, b)->doubt = DOUBT_PEER;
}

/* Of two ends on one clock: whether the first belongs to an earlier connection than the second. */
static bool is_before(const Traffic *traffic, const EndState *a, const EndState *b)
{
    if (b->end.opening == OPENED_BY_CONNECT && b->end.opened_by != NO_ID)
        return a->first_ns < b->first_ns;
    const TraceEnds *input = input_at(traffic, b->input);
    return b->end.opened_by != NO_ID && a->last_ns < input->origin_ns &&
           trace_summary(input->trace)->start_ns == 0 &&
           trace_process(input->trace, 0)->origin != ORIGIN_ATTACH;
}

static bool can_pair(const EndState *a, const EndState *b)
{
    return (a->end.opening == OPENED_UNSEEN || a->end.opening != b->end.opening) &&
           (shares_network(a, b) || end_may_leave_network(&a->end) || a->mapped.client ||
            b->mapped.client);
}

/* A pair of ports serves one connection at a time. If one side has more ends, some peers were not
 * traced, and the latest end that fits is chosen. */
static void pair_by_time(Traffic *traffic, const Unpaired *a, uint32_t a_count, const Unpaired *b,
                         uint32_t b_count)
{
    for (uint32_t i = 0, j = 0; i < a_count && j < b_count;) {
        const EndState *left = end_at(traffic, a[i].id), *right = end_at(traffic, b[j].id);
        const bool more_left = a_count - i > b_count - j, more_right = b_count - j > a_count - i;
        if (is_before(traffic, left, right) || (more_left && a[i + 1].first_ns <= b[j].first_ns)) {
            i++;
        } else if (is_before(traffic, right, left) ||
                   (more_right && b[j + 1].first_ns <= a[i].first_ns)) {
            j++;
        } else {
            if (can_pair(left, right))
                join(traffic, a[i].id, b[j].id, true);
            i++, j++;
        }
    }
}

/* Those of one namespace have been tried. */
static void pair_across_networks(Traffic *traffic, const Unpaired *a, uint32_t a_count,
                                 const Unpaired *b, uint32_t b_count)
{
    if (end_at(traffic, a->id)->network != end_at(traffic, b->id)->network)
        pair_by_time(traffic, a, a_count, b, b_count);
}

static uint64_t distance_ns(const Unpaired *a, const Unpaired *b)
{
    return MAX(a->first_ns, b->first_ns) - MIN(a->first_ns, b->first_ns);
}

/* Ends are paired in order, which needs no common clock. Time only picks those left over. */
static void pair_across_hosts(Traffic *traffic, const Unpaired *a, uint32_t a_count,
                              const Unpaired *b, uint32_t b_count)
{
    const bool a_is_short = a_count <= b_count;
    const Unpaired *few = a_is_short ? a : b, *many = a_is_short ? b : a;
    const uint32_t count = MIN(a_count, b_count), spare = MAX(a_count, b_count) - count;
    bool sure = spare == 0;
    for (uint32_t i = 1; i < count && sure; i++)
        sure = end_at(traffic, a[i].id)->host == end_at(traffic, a->id)->host &&
               end_at(traffic, b[i].id)->host == end_at(traffic, b->id)->host;
    for (uint32_t i = 0, j = 0; i < count; i++, j++) {
        while (j - i < spare && distance_ns(&few[i], &many[j + 1]) < distance_ns(&few[i], &many[j]))
            j++;
        const EndState *left = end_at(traffic, few[i].id), *right = end_at(traffic, many[j].id);
        if (left->host != right->host && can_pair(left, right))
            join(traffic, few[i].id, many[j].id, sure);
    }
}

/* A listener hands out its connections in the order that they were made. */
static void pair_by_order(Traffic *traffic, const Unpaired *connects, uint32_t connect_count,
                          const Unpaired *accepts, uint32_t accept_count)
{
    for (uint32_t i = 0, j = 0; i < connect_count && j < accept_count; j++) {
        if (connects[i].first_ns > accepts[j].first_ns)
            continue;
        const bool alone = i + 1 == connect_count || connects[i + 1].first_ns > accepts[j].first_ns;
        const bool first = j == 0 || accepts[j - 1].first_ns < connects[i].first_ns;
        join(traffic, connects[i++].id, accepts[j].id, alone && first);
    }
}

static bool describe_ports(const Traffic *traffic, const EndState *state, Unpaired *entry)
{
    const char *local = state->mapped.client ?: state->end.local;
    const char *remote = state->mapped.server ?: state->end.remote;
    if (state->end.kind != CHANNEL_TCP || remote[0] == '\0')
        return false;
    /* A connect to 0.0.0.0 that was still in progress is known only as the program spelled it. */
    g_autofree char *meant = address_is_wildcard(remote)
                                 ? g_strdup_printf("%.*s%s", (int)(address_port(local) - local),
                                                   local, address_port(remote))
                                 : NULL;
    const uint64_t own = text_key(traffic, local), other = text_key(traffic, meant ?: remote);
    entry->side = own > other;
    entry->key[0] = MIN(own, other);
    entry->key[1] = MAX(own, other);
    return true;
}

static bool describe_in_network(const Traffic *traffic, const EndState *state, Unpaired *entry)
{
    entry->key[2] = network_key(state);
    return describe_ports(traffic, state, entry);
}

/* A connection may lead from one container to another, and an older trace has no namespaces. */
static bool describe_on_host(const Traffic *traffic, const EndState *state, Unpaired *entry)
{
    entry->key[2] = state->host;
    return describe_ports(traffic, state, entry);
}

static bool describe_abroad(const Traffic *traffic, const EndState *state, Unpaired *entry)
{
    return end_may_leave_network(&state->end) && describe_ports(traffic, state, entry);
}

/* The kernel names no peer before it is accepted or after it has closed, but it keeps the pid. */
static bool describe_path(const Traffic *traffic, const EndState *state, Unpaired *entry)
{
    const End *end = &state->end;
    if ((end->kind != CHANNEL_UNIX_STREAM && end->kind != CHANNEL_UNIX_DATAGRAM) ||
        state->peer_identity || end->opened_by == NO_ID)
        return false;
    entry->side = end->opening == OPENED_BY_ACCEPT;
    entry->key[0] = host_key(state->host, end->kind);
    entry->key[1] = text_key(traffic, entry->side ? end->local : end->remote);
    entry->key[2] = entry->side ? state->peer_pid : state->pid;
    return true;
}

static void pair_by_identity(Traffic *traffic)
{
    for (EndId id = 0; id < traffic->ends->len; id++) {
        const EndState *state = end_at(traffic, id);
        if (state->end.peer != NO_ID || !state->peer_identity)
            continue;
        const EndId peer = id_table_get(
            traffic->by_identity, host_key(state->host, state->end.kind), state->peer_identity);
        if (peer == NO_ID || end_at(traffic, peer)->end.peer != NO_ID)
            continue;
        /* Many datagram sockets may be connected to one that is connected to none. */
        if (!is_datagram(state->end.kind) || state->end.opening == OPENED_BY_ACCEPT ||
            end_at(traffic, peer)->peer_identity)
            join(traffic, id, peer, true);
    }
}

static uint64_t listening_key(const Traffic *traffic, const End *end)
{
    return text_key(traffic, end->kind == CHANNEL_TCP ? address_port(end->local) : end->local);
}

/* A window may have no call on a listener, but has its descriptor: one that is bound, and belongs
 * to no connection. */
static void add_unused_listeners(const Traffic *traffic, const TraceEnds *input,
                                 GHashTable *listeners)
{
    for (uint32_t i = 0; i < trace_summary(input->trace)->descriptors; i++) {
        const TraceDescriptor *socket = trace_descriptor(input->trace, i);
        if (socket->kind != CHANNEL_TCP || socket->remote[0] || !socket->local[0] ||
            id_table_get(traffic->by_identity, host_key(input->host, socket->kind),
                         socket->identity) != NO_ID)
            continue;
        const EndState state = {.end = {.kind = socket->kind, .local = socket->local},
                                .host = input->host,
                                .network = socket->network};
        id_table_set(listeners, network_key(&state), listening_key(traffic, &state.end), 0);
    }
}

/* Which side a connection is, where its opening came before the recording. */
static void find_accepted(Traffic *traffic)
{
    g_autoptr(GHashTable) listeners = id_table_new();
    FOR_EACH(const TraceEnds, input, traffic->inputs)
        if (trace_summary(input->trace)->start_ns > 0)
            add_unused_listeners(traffic, input, listeners);
    for (EndId id = 0; id < traffic->ends->len; id++) {
        const EndState *state = end_at(traffic, id);
        if (state->listens || state->end.opening == OPENED_BY_ACCEPT)
            id_table_set(listeners, network_key(state), listening_key(traffic, &state->end), id);
    }
    for (EndId id = 0; id < traffic->ends->len; id++) {
        EndState *state = end_at(traffic, id);
        End *end = &state->end;
        if (end->opening != OPENED_UNSEEN || state->listens || state->created || !end->local[0])
            continue;
        /* Only an accepted Unix stream has a path of its own and a peer without one. */
        if ((end->kind == CHANNEL_UNIX_STREAM && end->remote[0] == '\0' && state->peer_pid) ||
            id_table_get(listeners, network_key(state), listening_key(traffic, end)) != NO_ID)
            end->opening = OPENED_BY_ACCEPT;
    }
}

static void pair_by_addresses(Traffic *traffic)
{
    pair_groups(traffic, describe_in_network, pair_by_time);
    pair_groups(traffic, describe_on_host, pair_across_networks);
    if (traffic->inputs->len > 1)
        pair_groups(traffic, describe_abroad, pair_across_hosts);
}

void connections_pair(Traffic *traffic)
{
    find_accepted(traffic);
    pair_by_identity(traffic);
    pair_groups(traffic, describe_path, pair_by_order);
    pair_by_addresses(traffic);
    if (traffic->address_map) {
        mapped_ends_find(traffic);
        pair_by_addresses(traffic);
    }
    if (traffic->inputs->len > 1)
        late_streams_align(traffic);
    translation_pair(traffic);
    for (EndId id = 0; id < traffic->ends->len; id++) {
        EndState *state = end_at(traffic, id);
        if (state->end.kind != CHANNEL_PIPE)
            state->outbox = state->end.peer;
    }
}
