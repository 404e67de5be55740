/* Finds the socket that each datagram was sent to. */
#include "common/id_table.h"
#include "graphsh/traffic/addresses.h"
#include "graphsh/traffic/matching.h"

#include <string.h>

enum { MAX_RIVALS = 256 }; /* ends that are compared for one sender, latest first */

typedef struct {
    Traffic *traffic;
    GHashTable *latest; /* EndId by the keys of its own and its remote address */
    EndId *earlier;     /* by end: the one before it with the same keys */
} Directory;

/* A UDP socket may be bound to every interface, so only its port is sure to be spelled alike. */
static uint64_t key_of(const Traffic *traffic, ChannelKind kind, const char *address)
{
    return text_key(traffic, kind == CHANNEL_UDP ? address_port(address) : address);
}

static bool reaches(const EndState *from, const EndState *to)
{
    if (from->end.kind != to->end.kind)
        return false;
    if (from->end.kind != CHANNEL_UDP)
        return from->end.remote[0] == '@' ? shares_network(from, to) : from->host == to->host;
    if (!address_covers(to->end.local, from->end.remote))
        return false;
    if (to->end.remote[0] == '\0')
        return shares_network(from, to)
                   ? address_is_local(from->end.remote) || !address_is_wildcard(to->end.local) ||
                         address_same_interface(from->end.local, from->end.remote)
                   : !address_is_local(from->end.remote);
    if (!address_covers(from->end.local, to->end.remote))
        return false;
    if (!shares_network(from, to))
        return !address_is_local(from->end.remote) && !address_is_local(to->end.remote);
    return address_is_local(from->end.remote) == address_is_local(to->end.remote);
}

/* How far apart in time the two were in use. */
static uint64_t distance_ns(const EndState *a, const EndState *b)
{
    const uint64_t first_ns = MAX(a->first_ns, b->first_ns), last_ns = MIN(a->last_ns, b->last_ns);
    return first_ns > last_ns ? first_ns - last_ns : 0;
}

/* The end at the sender's destination that talks to `source`, or with "" to anyone. */
static EndId find_receiver(const Directory *directory, EndState *from, const char *source)
{
    const Traffic *traffic = directory->traffic;
    const ChannelKind kind = from->end.kind;
    EndId id = id_table_get(directory->latest, key_of(traffic, kind, from->end.remote),
                            key_of(traffic, kind, source));
    EndId best = NO_ID;
    uint64_t best_ns = UINT64_MAX;
    bool tied = false;
    for (int rivals = 0; id != NO_ID && rivals < MAX_RIVALS;
         id = directory->earlier[id], rivals++) {
        const EndState *to = end_at(traffic, id);
        if (!reaches(from, to) || (source[0] == '\0' && !to->reads_unnamed))
            continue;
        const uint64_t apart_ns = distance_ns(from, to);
        if (apart_ns <= best_ns) {
            tied = apart_ns == best_ns;
            best = id;
            best_ns = apart_ns;
        }
    }
    /* Nothing shows that an address in another network is that of a socket bound to all of them. */
    if (best != NO_ID &&
        (tied || (source[0] == '\0' && !shares_network(end_at(traffic, best), from) &&
                  address_is_wildcard(end_at(traffic, best)->end.local))))
        from->doubt = DOUBT_PEER;
    return best;
}

static EndId find_peer(const Directory *directory, EndState *from)
{
    EndId peer = from->end.local[0] ? find_receiver(directory, from, from->end.local) : NO_ID;
    if (peer == NO_ID && from->peer_identity)
        peer = id_table_get(directory->traffic->by_identity, host_key(from->host, from->end.kind),
                            from->peer_identity);
    return peer == NO_ID ? find_receiver(directory, from, "") : peer;
}

void datagrams_route(Traffic *traffic)
{
    const uint32_t count = traffic->ends->len;
    g_autoptr(GHashTable) latest = id_table_new();
    g_autofree EndId *earlier = g_new(EndId, count);
    for (EndId id = 0; id < count; id++) {
        EndState *state = end_at(traffic, id);
        const End *end = &state->end;
        if (!is_datagram(end->kind) || end->peer != NO_ID)
            continue;
        /* Reads that name no sender take from all of them, so the socket has one queue. */
        if (end_at(traffic, state->socket)->reads_unnamed)
            state->inbox = state->socket;
        const uint64_t own = key_of(traffic, end->kind, end->local);
        const uint64_t other = key_of(traffic, end->kind, end->remote);
        earlier[id] = id_table_get(latest, own, other);
        id_table_set(latest, own, other, id);
    }
    const Directory directory = {traffic, latest, earlier};
    for (EndId id = 0; id < count; id++) {
        EndState *state = end_at(traffic, id);
        if (!is_datagram(state->end.kind) || state->end.peer != NO_ID || !state->end.remote[0])
            continue;
        state->end.peer = find_peer(&directory, state);
        if (state->end.peer != NO_ID)
            state->outbox = end_at(traffic, state->end.peer)->inbox;
    }
}
