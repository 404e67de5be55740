/* What the user knows of address translation. Addresses are spelled as in a trace. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct AddressMap AddressMap;

/* The addresses of one connection, as one of its ends sees them. */
typedef struct {
    const char *client, *server;
} Endpoints;

AddressMap *address_map_new(void);
void address_map_free(AddressMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AddressMap, address_map_free)

/* What a client knows as `from` may be `to` at the server. Both have a port, or neither has. */
void address_map_add(AddressMap *map, const char *from, const char *to);
void address_map_add_connection(AddressMap *map, Endpoints before, Endpoints after);

/* The map may be NULL in these. */

/* What an address and port may become, or NULL if no rule names them. A rule without a port keeps
 * the port. The array owns its strings. */
GPtrArray *address_map_translate(const AddressMap *map, const char *address);
/* What a client's address and port become, if one rule with ports says so; else the same. */
const char *address_map_translate_client(const AddressMap *map, const char *address);
/* NULL unless this very connection is listed, with one translation. */
const Endpoints *address_map_find_connection(const AddressMap *map, Endpoints before);
