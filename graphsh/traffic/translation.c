/* Pairs the ends of TCP connections whose addresses were translated on the way: first among those
 * whose clients kept their ports, and then by sizes and times alone. */
#include "common/id_table.h"
#include "common/order.h"
#include "graphsh/traffic/addresses.h"
#include "graphsh/traffic/candidates.h"

#include <math.h>

enum {
    PORTS = 1 << 16,
    CONNECT_PORTS = 14116, /* connect() prefers every other port of Linux's default range */
    /* Any group of clients may lead to any group of servers. This keeps the search linear. */
    LEAST_SEARCHED_FITS = 1 << 22,
    SEARCHED_FITS_PER_TRANSFER = 64,
};

typedef struct {
    Traffic *traffic;
    EndGroups *groups;
    uint32_t server_ends;
    GArray *links;         /* GroupLink: those that won their vote */
    GHashTable *voted;     /* has those too, by the numbers of their groups */
    GHashTable *undecided; /* the groups that had such a vote */
    uint64_t tried;
} Search;

static bool has_interface(const GPtrArray *addresses, const char *address)
{
    for (guint i = 0; i < addresses->len; i++)
        if (address_same_interface(addresses->pdata[i], address))
            return true;
    return false;
}

/* Sets whether the link is named, and returns whether the map and the networks allow it. */
static bool judge_addresses(const Search *search, GroupLink *link)
{
    const EndState *client = link->clients->first, *server = link->servers->first;
    const AddressMap *map = search->traffic->address_map;
    g_autoptr(GPtrArray) sources = address_map_translate(map, client->end.local);
    g_autoptr(GPtrArray) targets = address_map_translate(map, client->end.remote);
    if (sources && !has_interface(sources, server->end.remote) &&
        !address_same_interface(client->end.local, server->end.remote))
        return false;
    if (targets)
        return link->is_named =
                   g_ptr_array_find_with_equal_func(targets, server->end.local, g_str_equal, NULL);
    /* A port that is published on loopback leads to a container of the same host. */
    if (!end_may_leave_network(&server->end) ||
        (!end_may_leave_network(&client->end) && client->host != server->host))
        return false;
    link->is_named = g_str_equal(client->end.remote, server->end.local);
    return true;
}

static void try_link(Search *search, Candidates *candidates, GroupLink link, AnchorIndex index)
{
    if (id_table_get(search->voted, link.clients->number, link.servers->number) != NO_ID ||
        !judge_addresses(search, &link))
        return;
    /* Within a network, an address is at most redirected, which keeps the client's port. */
    if (index == BY_TIME && !link.is_named &&
        shares_network(link.clients->first, link.servers->first))
        return;
    end_group_read(search->groups, link.clients);
    end_group_read(search->groups, link.servers);
    if (index == BY_TIME && !end_groups_share_sizes(link.clients, link.servers))
        return;
    const VoteResult result =
        offset_vote(search->traffic, &link, index, search->server_ends, &search->tried);
    if (result == VOTE_LINKED) {
        id_table_set(search->voted, link.clients->number, link.servers->number, 0);
        g_array_append_val(search->links, link);
        candidates_add(candidates, &link);
    } else if (result == VOTE_UNDECIDED && index == BY_TIME) {
        g_hash_table_add(search->undecided, link.clients);
        g_hash_table_add(search->undecided, link.servers);
    }
}

static GArray *list_client_ports(const Search *search, const EndGroup *group)
{
    GArray *ports = ARRAY_OF(uint64_t);
    FOR_EACH(const EndId, id, group->ends) {
        const End *end = &end_at(search->traffic, *id)->end;
        const uint64_t port = address_port_number(group->is_client ? end->local : end->remote);
        g_array_append_val(ports, port);
    }
    g_array_sort(ports, compare_uint64);
    uint64_t *all = (uint64_t *)ports->data;
    guint kept = 0;
    for (guint i = 0; i < ports->len; i++)
        if (kept == 0 || all[kept - 1] != all[i])
            all[kept++] = all[i];
    return g_array_set_size(ports, kept);
}

typedef struct {
    GSList **by_port;    /* the groups of servers that have a client with it */
    uint32_t *ports;     /* by group: how many it has */
    uint32_t *in_common; /* by group: with the current group of clients */
} PortIndex;

static bool is_beyond_chance(uint32_t in_common, uint32_t own, uint32_t other)
{
    const double expected = (double)own * other / CONNECT_PORTS;
    return in_common * 2 >= MIN(own, other) || in_common >= expected + 4 * sqrt(expected) + 2;
}

static void link_by_ports(Search *search, Candidates *candidates, const PortIndex *index,
                          EndGroup *clients)
{
    g_autoptr(GArray) ports = list_client_ports(search, clients);
    g_autoptr(GPtrArray) met = g_ptr_array_new();
    FOR_EACH(const uint64_t, port, ports)
        for (const GSList *item = index->by_port[*port]; item; item = item->next)
            if (index->in_common[((EndGroup *)item->data)->number]++ == 0)
                g_ptr_array_add(met, item->data);
    for (guint i = 0; i < met->len; i++) {
        EndGroup *servers = met->pdata[i];
        if (is_beyond_chance(index->in_common[servers->number], ports->len,
                             index->ports[servers->number]))
            try_link(search, candidates, (GroupLink){.clients = clients, .servers = servers},
                     BY_PORT);
        index->in_common[servers->number] = 0;
    }
}

static void pair_by_ports(Search *search)
{
    const GPtrArray *clients = search->groups->clients, *servers = search->groups->servers;
    g_autofree GSList **by_port = g_new0(GSList *, PORTS);
    g_autofree uint32_t *port_counts = g_new(uint32_t, servers->len);
    g_autofree uint32_t *in_common = g_new0(uint32_t, servers->len);
    for (guint i = 0; i < servers->len; i++) {
        g_autoptr(GArray) ports = list_client_ports(search, servers->pdata[i]);
        port_counts[i] = ports->len;
        FOR_EACH(const uint64_t, port, ports)
            by_port[*port] = g_slist_prepend(by_port[*port], servers->pdata[i]);
    }
    g_autoptr(Candidates) candidates = candidates_new(search->traffic, BY_PORT);
    for (guint i = 0; i < clients->len; i++)
        link_by_ports(search, candidates, &(PortIndex){by_port, port_counts, in_common},
                      clients->pdata[i]);
    candidates_choose(candidates);
    for (uint32_t port = 0; port < PORTS; port++)
        g_slist_free(by_port[port]);
}

/* The groups of servers that one of clients has yet to try, the nearest in bytes moved first. */
typedef struct {
    EndGroup *clients;
    GPtrArray *servers;       /* by size */
    uint32_t smaller, larger; /* those from the one up to the other have been tried */
} Itinerary;

static void clear_itinerary(void *data)
{
    g_ptr_array_unref(((Itinerary *)data)->servers);
}

static uint64_t size_at(const GPtrArray *groups, uint32_t index)
{
    return ((const EndGroup *)groups->pdata[index])->bytes;
}

static int compare_sizes(const void *left, const void *right)
{
    const EndGroup *a = *(EndGroup *const *)left, *b = *(EndGroup *const *)right;
    return COMPARE(a->bytes, b->bytes);
}

/* Takes over the list, which is sorted. */
static void add_itinerary(GArray *itineraries, EndGroup *clients, GPtrArray *servers)
{
    const uint32_t at = BISECT(i, 0, servers->len, size_at(servers, i) < clients->bytes);
    g_array_append_vals(itineraries, &(Itinerary){clients, servers, at, at}, 1);
}

/* NULL after the last. */
static EndGroup *next_servers(Itinerary *itinerary)
{
    const GPtrArray *servers = itinerary->servers;
    const uint64_t size = itinerary->clients->bytes;
    if (itinerary->larger < servers->len &&
        (itinerary->smaller == 0 || size_at(servers, itinerary->larger) - size <=
                                        size - size_at(servers, itinerary->smaller - 1)))
        return servers->pdata[itinerary->larger++];
    return itinerary->smaller > 0 ? servers->pdata[--itinerary->smaller] : NULL;
}

/* Lists of groups by their local address. */
static GHashTable *index_by_address(const GPtrArray *servers)
{
    GHashTable *lists =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < servers->len; i++) {
        const char *address = ((EndGroup *)servers->pdata[i])->first->end.local;
        if (!g_hash_table_contains(lists, address))
            g_hash_table_insert(lists, (char *)address, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(lists, address), servers->pdata[i]);
    }
    return lists;
}

/* Named servers come first. Without a rule in the map, the clients may lead to any other too. */
static GArray *plan_itineraries(const Search *search)
{
    g_autoptr(GPtrArray) servers = g_ptr_array_new();
    g_ptr_array_extend(servers, search->groups->servers, NULL, NULL);
    g_ptr_array_sort(servers, compare_sizes);
    g_autoptr(GHashTable) by_address = index_by_address(servers);
    GArray *itineraries = ARRAY_OF(Itinerary);
    g_array_set_clear_func(itineraries, clear_itinerary);
    for (guint i = 0; i < search->groups->clients->len; i++) {
        EndGroup *clients = search->groups->clients->pdata[i];
        const char *dialled = clients->first->end.remote;
        g_autoptr(GPtrArray) targets = address_map_translate(search->traffic->address_map, dialled);
        for (guint t = 0; t < (targets ? targets->len : 1); t++) {
            GPtrArray *named =
                g_hash_table_lookup(by_address, targets ? targets->pdata[t] : dialled);
            if (named)
                add_itinerary(itineraries, clients, g_ptr_array_ref(named));
        }
        if (!targets)
            add_itinerary(itineraries, clients, g_ptr_array_ref(servers));
    }
    return itineraries;
}

/* Each group of clients tries one more group of servers. Returns whether any had one left. */
static bool search_once(Search *search, Candidates *candidates, GArray *itineraries, uint64_t limit)
{
    bool has_more = false;
    FOR_EACH(Itinerary, itinerary, itineraries) {
        search->tried++;
        EndGroup *servers =
            candidates_account_for(candidates, itinerary->clients) ? NULL : next_servers(itinerary);
        has_more |= servers != NULL;
        if (servers && search->tried < limit && !candidates_account_for(candidates, servers))
            try_link(search, candidates,
                     (GroupLink){.clients = itinerary->clients, .servers = servers}, BY_TIME);
    }
    return has_more;
}

static void pair_by_times(Search *search)
{
    g_autoptr(Candidates) candidates = candidates_new(search->traffic, BY_TIME);
    /* A port is changed when another client has it already. */
    FOR_EACH(const GroupLink, link, search->links)
        candidates_add(candidates, link);
    end_groups_count_transfers(search->groups);
    const uint64_t transfers = search->groups->bounds[search->traffic->ends->len];
    const uint64_t limit =
        search->tried + LEAST_SEARCHED_FITS + SEARCHED_FITS_PER_TRANSFER * transfers;
    g_autoptr(GArray) itineraries = plan_itineraries(search);
    while (!search->traffic->has_given_up && search_once(search, candidates, itineraries, limit))
        search->traffic->has_given_up = search->tried >= limit;
    candidates_choose(candidates);
}

static void mark_undecided(Search *search)
{
    FOR_EACH(const GroupLink, link, search->links) {
        g_hash_table_remove(search->undecided, link->clients);
        g_hash_table_remove(search->undecided, link->servers);
    }
    GHashTableIter groups;
    g_hash_table_iter_init(&groups, search->undecided);
    for (void *group; g_hash_table_iter_next(&groups, &group, NULL);)
        FOR_EACH(const Transcript, transcript, ((EndGroup *)group)->transcripts)
            end_at(search->traffic, transcript->id)->end.translation = TRANSLATION_UNDECIDED;
}

static bool has_several_networks(const Traffic *traffic)
{
    const EndState *first = NULL;
    FOR_EACH(const EndState, state, traffic->ends) {
        if (state->end.kind != CHANNEL_TCP)
            continue;
        if (first && !shares_network(first, state))
            return true;
        first = first && first->network ? first : state;
    }
    return false;
}

static bool is_unpaired(G_GNUC_UNUSED const Traffic *traffic, const EndState *state)
{
    return end_is_unpaired_tcp(state);
}

void translation_pair(Traffic *traffic)
{
    g_auto(EndGroups) groups = end_groups_new(traffic, is_unpaired);
    if (groups.clients->len == 0 || groups.servers->len == 0)
        return;
    g_autoptr(GArray) links = ARRAY_OF(GroupLink);
    g_autoptr(GHashTable) voted = id_table_new();
    g_autoptr(GHashTable) undecided = g_hash_table_new(NULL, NULL);
    Search search = {traffic, &groups, .links = links, .voted = voted, .undecided = undecided};
    for (guint i = 0; i < groups.servers->len; i++)
        search.server_ends += ((EndGroup *)groups.servers->pdata[i])->ends->len;
    pair_by_ports(&search);
    if (traffic->address_map || has_several_networks(traffic))
        pair_by_times(&search);
    mark_undecided(&search);
}
