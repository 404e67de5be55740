/* Where a daemon is: what to give ssh, and the socket on that host. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    char *name, *socket;
    bool is_advertised; /* it came from the network, and not from the user */
} HostAddress;

/* Reads the user's NAME[:SOCKET]. */
HostAddress *address_parse(const char *text, GError **error);

/* NULL unless the name is a plain one in .local, and the socket a plain path. Such a name means
 * nothing special to ssh or to the shell of a ProxyCommand. */
HostAddress *address_from_network(const char *name, const char *socket);

HostAddress *address_copy(const HostAddress *address);
void address_free(HostAddress *address);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HostAddress, address_free)

/* What address_parse() would read. The usual socket is left out. For g_free(). */
char *address_format(const HostAddress *address);

/* Whether address_from_network() would take it. */
bool address_is_plain_socket(const char *socket);
