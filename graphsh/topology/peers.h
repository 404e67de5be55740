/* What to call the other end of a channel, where no trace shows who holds it. */
#pragma once

#include "graphsh/causes/channels.h"

typedef struct {
    char *name;         /* "10.0.0.7:5432" for a server, "10.0.0.7" for clients, "untraced pipe" */
    char *generic_name; /* that without its port or path */
    bool is_host_bound; /* on another host, the same name means another peer */
} Peer;

/* `spoke_first` is whether the first bytes through the end were sent rather than received, and
 * `process` is the name of its user. */
Peer peer_describe(const End *end, bool spoke_first, const char *process);
bool peer_is_client(const End *end, bool spoke_first);
void peer_clear(Peer *peer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Peer, peer_clear)
