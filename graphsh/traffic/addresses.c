#include "graphsh/traffic/addresses.h"

#include <glib.h>
#include <string.h>

enum { FIRST_EPHEMERAL_PORT = 32768 }; /* by Linux's default ip_local_port_range */

const char *address_port(const char *address)
{
    const char *colon = strrchr(address, ':');
    return colon ? colon : address + strlen(address);
}

uint16_t address_port_number(const char *address)
{
    const char *port = address_port(address);
    return *port ? (uint16_t)g_ascii_strtoull(port + 1, NULL, 10) : 0;
}

char *address_interface(const char *address)
{
    return g_strndup(address, (size_t)(address_port(address) - address));
}

bool address_has_high_port(const char *address)
{
    return address_port_number(address) >= FIRST_EPHEMERAL_PORT;
}

bool address_is_wildcard(const char *address)
{
    return g_str_has_prefix(address, "0.0.0.0:") || g_str_has_prefix(address, "[::]:");
}

bool address_is_local(const char *address)
{
    return g_str_has_prefix(address, "127.") || g_str_has_prefix(address, "[::1]:") ||
           address_is_wildcard(address);
}

bool address_same_interface(const char *a, const char *b)
{
    const size_t length = (size_t)(address_port(a) - a);
    return length == (size_t)(address_port(b) - b) && strncmp(a, b, length) == 0;
}

bool address_covers(const char *bound, const char *address)
{
    if (!address_is_wildcard(bound) && !address_is_wildcard(address))
        return strcmp(bound, address) == 0;
    /* [::] takes IPv4 too, but 0.0.0.0 takes no IPv6. */
    return strcmp(address_port(bound), address_port(address)) == 0 &&
           (bound[0] == '[' || address[0] != '[');
}
