/* Works out from the user's map which addresses a client's peer has. */
#include "common/id_table.h"
#include "graphsh/traffic/matching.h"

static bool is_open_to_mapping(const EndState *state)
{
    return end_is_unpaired_tcp(state) && state->end.opening != OPENED_BY_ACCEPT;
}

/* Lists of the local addresses of unpaired ends, by their remote address. */
static GHashTable *index_servers(const Traffic *traffic)
{
    GHashTable *lists =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_slist_free);
    FOR_EACH(const EndState, state, traffic->ends) {
        if (!end_is_unpaired_tcp(state) || state->end.opening == OPENED_BY_CONNECT)
            continue;
        GSList *list = g_hash_table_lookup(lists, state->end.remote);
        g_hash_table_steal(lists, state->end.remote);
        g_hash_table_insert(lists, (char *)state->end.remote,
                            g_slist_prepend(list, (char *)state->end.local));
    }
    return lists;
}

/* An address may lead to several servers. NULL unless just one of them had this client. */
static const char *choose_server(const AddressMap *map, const char *dialled, const GSList *servers)
{
    g_autoptr(GPtrArray) targets = servers ? address_map_translate(map, dialled) : NULL;
    const char *chosen = NULL;
    for (; servers; servers = servers->next) {
        if (targets ? !g_ptr_array_find_with_equal_func(targets, servers->data, g_str_equal, NULL)
                    : !g_str_equal(dialled, servers->data))
            continue;
        if (chosen && !g_str_equal(chosen, servers->data))
            return NULL;
        chosen = servers->data;
    }
    return chosen;
}

/* The kernel keeps only the latest connection with the same addresses and ports. */
static GHashTable *find_reused(const Traffic *traffic)
{
    GHashTable *reused = id_table_new();
    FOR_EACH(const EndState, state, traffic->ends) {
        const uint64_t local = text_key(traffic, state->end.local);
        const uint64_t remote = text_key(traffic, state->end.remote);
        if (is_open_to_mapping(state))
            id_table_set(reused, local, remote, id_table_get(reused, local, remote) != NO_ID);
    }
    return reused;
}

void mapped_ends_find(Traffic *traffic)
{
    const AddressMap *map = traffic->address_map;
    g_autoptr(GHashTable) servers = index_servers(traffic);
    g_autoptr(GHashTable) reused = find_reused(traffic);
    FOR_EACH(EndState, state, traffic->ends) {
        if (!is_open_to_mapping(state))
            continue;
        const Endpoints own = {state->end.local, state->end.remote};
        const Endpoints *listed = address_map_find_connection(map, own);
        if (listed &&
            !id_table_get(reused, text_key(traffic, own.client), text_key(traffic, own.server))) {
            state->mapped = *listed;
            continue;
        }
        const char *client = address_map_translate_client(map, own.client);
        const char *server = choose_server(map, own.server, g_hash_table_lookup(servers, client));
        if (server && (client != own.client || !g_str_equal(server, own.server)))
            state->mapped = (Endpoints){client, server};
    }
}
