#include "collector/capture/request_tally.h"

#include "common/hash_table.h"

#include <stdbool.h>

/* Bounds the memory of a long recording, whose servers may keep choosing new paths. */
enum { MAX_PORTS = 1 << 16 };

typedef struct {
    uint64_t port;
    uint64_t requests;
    bool has_traced_client;
} PortTally;

struct RequestTally {
    GHashTable *ports; /* PortTally, by its first member */
};

RequestTally *request_tally_new(void)
{
    RequestTally *tally = g_new(RequestTally, 1);
    tally->ports = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    return tally;
}

void request_tally_free(RequestTally *tally)
{
    g_hash_table_unref(tally->ports);
    g_free(tally);
}

/* NULL if there is no room for it. */
static PortTally *find_port(RequestTally *tally, uint64_t port)
{
    PortTally *found = g_hash_table_lookup(tally->ports, &port);
    if (!found && g_hash_table_size(tally->ports) < MAX_PORTS) {
        found = g_memdup2(&(PortTally){.port = port}, sizeof *found);
        g_hash_table_add(tally->ports, found);
    }
    return found;
}

void request_tally_add(RequestTally *tally, uint64_t port)
{
    PortTally *found = find_port(tally, port);
    if (found)
        found->requests++;
}

void request_tally_note_client(RequestTally *tally, uint64_t port)
{
    PortTally *found = find_port(tally, port);
    if (found)
        found->has_traced_client = true;
}

uint64_t request_tally_count(const RequestTally *tally)
{
    uint64_t from_outside = 0, busiest = 0;
    HASH_TABLE_FOR_EACH(tally->ports, key, value) {
        const PortTally *port = value;
        from_outside += port->has_traced_client ? 0 : port->requests;
        busiest = MAX(busiest, port->requests);
    }
    return from_outside ?: busiest;
}
