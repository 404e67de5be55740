#include "graphsh/traffic/address_map.h"

#include "graphsh/traffic/addresses.h"

enum { MOST_ROUTERS = 8 }; /* in a row, so that entries which form a circle end */

struct AddressMap {
    GHashTable *rules;       /* a GPtrArray of addresses by address */
    GHashTable *connections; /* Endpoints by connection_key(); NULL where several were given */
    GStringChunk *strings;
};

AddressMap *address_map_new(void)
{
    AddressMap *map = g_new(AddressMap, 1);
    *map = (AddressMap){
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        g_string_chunk_new(1 << 12)};
    return map;
}

void address_map_free(AddressMap *map)
{
    g_hash_table_unref(map->rules);
    g_hash_table_unref(map->connections);
    g_string_chunk_free(map->strings);
    g_free(map);
}

/* Equal texts give equal pointers. */
static char *keep(AddressMap *map, const char *text)
{
    return g_string_chunk_insert_const(map->strings, text);
}

void address_map_add(AddressMap *map, const char *from, const char *to)
{
    GPtrArray *targets = g_hash_table_lookup(map->rules, from);
    if (!targets) {
        targets = g_ptr_array_new();
        g_hash_table_insert(map->rules, keep(map, from), targets);
    }
    if (!g_ptr_array_find(targets, keep(map, to), NULL))
        g_ptr_array_add(targets, keep(map, to));
}

static char *connection_key(Endpoints endpoints)
{
    return g_strconcat(endpoints.client, " ", endpoints.server, NULL);
}

void address_map_add_connection(AddressMap *map, Endpoints before, Endpoints after)
{
    if (g_str_equal(before.client, after.client) && g_str_equal(before.server, after.server))
        return;
    char *key = connection_key(before);
    const Endpoints kept = {keep(map, after.client), keep(map, after.server)};
    const Endpoints *known = g_hash_table_lookup(map->connections, key);
    const bool agrees = known ? known->client == kept.client && known->server == kept.server
                              : !g_hash_table_contains(map->connections, key);
    g_hash_table_insert(map->connections, key, agrees ? g_memdup2(&kept, sizeof kept) : NULL);
}

GPtrArray *address_map_translate(const AddressMap *map, const char *address)
{
    if (!map)
        return NULL;
    const char *port = "";
    const GPtrArray *targets = g_hash_table_lookup(map->rules, address);
    if (!targets) {
        g_autofree char *interface = address_interface(address);
        targets = g_hash_table_lookup(map->rules, interface);
        port = address_port(address);
    }
    if (!targets)
        return NULL;
    GPtrArray *addresses = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < targets->len; i++)
        g_ptr_array_add(addresses, g_strconcat(targets->pdata[i], port, NULL));
    return addresses;
}

const char *address_map_translate_client(const AddressMap *map, const char *address)
{
    const GPtrArray *targets = map ? g_hash_table_lookup(map->rules, address) : NULL;
    return targets && targets->len == 1 ? targets->pdata[0] : address;
}

const Endpoints *address_map_find_connection(const AddressMap *map, Endpoints before)
{
    const Endpoints *found = NULL;
    for (int routers = 0; map && routers < MOST_ROUTERS; routers++) {
        g_autofree char *key = connection_key(found ? *found : before);
        const Endpoints *next = g_hash_table_lookup(map->connections, key);
        if (!next)
            break;
        found = next;
    }
    return found;
}
