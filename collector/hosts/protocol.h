/* What `heddle gather` and a daemon say to each other. Each message is a JSON object. It passes
 * through ssh and `heddle relay` as a line (channel.h), and over the daemon's socket as a packet.
 * The client sends one request at a time:
 *
 *   command  with                        answer
 *   hello    protocol, socket, client    daemon (an id), lease_ms, last_ticket
 *   queue    ticket, id                  refusal, unless it is this client's turn
 *   reserve                              refusal, unless the client now holds the host
 *   leave    delivered                   nothing
 *   start                                trace (its path), processes
 *   stop                                 bytes, warning; then the trace itself
 *
 * `queue` and `leave` both give the host back; the first keeps a place in line, and the second does
 * not. The line is ordered by ticket and then by id. A client takes a ticket above the last_ticket
 * of all its hosts and keeps it, as in Lamport's bakery, so all hosts agree on the order of any two
 * clients, without clocks. An answer with `error` ends the connection.
 *
 * Each side also sends a heartbeat several times in a lease, and hangs up on a peer that has been
 * silent for a whole one. Whatever a client held or waited for ends with its connection.
 *
 * tests/hosts/reservation.pml is a model of this. */
#pragma once

#include <jansson.h>

#define DEFAULT_DAEMON_SOCKET "/run/heddle.sock"
#define HEARTBEAT_PACKET "\n"
#define MAX_TICKET ((json_int_t)1 << 53)

enum {
    HOSTS_PROTOCOL = 1,
    MAX_CONTROL_BYTES = 16384, /* of any message to or from a daemon */
    DEFAULT_LEASE_S = 30,
    MIN_LEASE_S = 1,
    MAX_LEASE_S = 3600,
    HEARTBEATS_PER_LEASE = 4,
};

/* NULL unless the field is a string. */
static inline const char *message_text(const json_t *message, const char *field)
{
    return json_string_value(json_object_get(message, field));
}

/* 0 unless the field is a whole number. */
static inline json_int_t message_number(const json_t *message, const char *field)
{
    return json_integer_value(json_object_get(message, field));
}
