#include "graphsh/topology/peers.h"

#include "graphsh/traffic/addresses.h"

#include <string.h>

/* Whether the peer's port is one that it listens on, rather than one that its kernel picked. */
static bool is_server(const End *end, bool spoke_first)
{
    if (end->opening == OPENED_BY_ACCEPT)
        return false;
    if (end->kind == CHANNEL_TCP && end->opening == OPENED_BY_CONNECT)
        return true;
    if (address_has_high_port(end->remote) != address_has_high_port(end->local))
        return !address_has_high_port(end->remote);
    return spoke_first && (end->kind == CHANNEL_UDP || !address_has_high_port(end->remote));
}

/* A socket that takes both families spells 10.0.0.7 as [::ffff:10.0.0.7]. */
static char *interface_of(const char *address)
{
    static const char mapped[] = "[::ffff:";
    const size_t length = (size_t)(address_port(address) - address);
    return g_str_has_prefix(address, mapped) && strchr(address, '.') && length > strlen(mapped)
               ? g_strndup(address + strlen(mapped), length - strlen(mapped) - 1)
               : g_strndup(address, length);
}

static Peer describe_internet(const End *end, bool spoke_first)
{
    g_autofree char *interface = interface_of(end->remote);
    const bool serves = is_server(end, spoke_first);
    char *name = g_strconcat(interface, serves ? address_port(end->remote) : "", NULL);
    g_autofree char *with_port = g_strconcat(interface, ":", NULL);
    return (Peer){name, g_strconcat(interface, serves ? ":*" : "", NULL),
                  address_is_local(with_port)};
}

static bool is_internet(const End *end)
{
    return (end->kind == CHANNEL_TCP || end->kind == CHANNEL_UDP) && *end->remote;
}

bool peer_is_client(const End *end, bool spoke_first)
{
    return is_internet(end) ? !is_server(end, spoke_first) : !spoke_first;
}

Peer peer_describe(const End *end, bool spoke_first, const char *process)
{
    if (is_internet(end))
        return describe_internet(end, spoke_first);
    const bool is_called = end->opening == OPENED_BY_ACCEPT ||
                           (end->opening == OPENED_UNSEEN && !spoke_first && *end->local);
    if (end->kind == CHANNEL_PIPE && *end->local == '/')
        return (Peer){g_strdup(end->local), g_strdup("a FIFO"), true};
    if (*end->remote && !is_called)
        return (Peer){g_strdup(end->remote), g_strdup("a local server"), true};
    if (*end->local && is_called)
        return (Peer){g_strconcat("clients of ", end->local, NULL), g_strdup("clients"), true};
    /* What a traced call made may be held by a traced process, which never used it or used stdio.
     */
    const bool is_own = end->opening == OPENED_AS_PAIR || end->kind == CHANNEL_EVENTFD;
    char *name = is_own ? g_strdup_printf("%s: unseen end of %s", process, channel_name(end->kind))
                        : g_strconcat("untraced ", channel_name(end->kind), NULL);
    return (Peer){name, g_strdup_printf("untraced %s", channel_name(end->kind)), true};
}

void peer_clear(Peer *peer)
{
    g_free(peer->name);
    g_free(peer->generic_name);
}
