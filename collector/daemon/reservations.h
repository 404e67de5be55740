/* The daemon's side of `heddle gather` (collector/hosts/protocol.h): who holds it, who waits for
 * it, and whether it is advertised. It runs in GLib's default main context. */
#pragma once

#include "collector/daemon/archive.h"

#include <jansson.h>

typedef struct Reservations Reservations;

Reservations *reservations_new(Archive *archive, GError **error);
/* Tells the clients that the daemon is ending, and leaves the archive as it is. */
void reservations_free(Reservations *reservations);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reservations, reservations_free)

/* Takes on the client that has said hello, by a copy of `socket`, and fills in the reply. */
bool reservations_greet(Reservations *reservations, int socket, const json_t *hello, json_t *reply,
                        GError **error);

/* Who holds the daemon and since when, or NULL. */
const char *reservations_holder(const Reservations *reservations);
unsigned reservations_waiting(const Reservations *reservations);

/* Completes the holder's trace, if there is a holder, and hangs up on it. */
void reservations_revoke(Reservations *reservations);

/* Call it whenever a trace may have been opened or closed. */
void reservations_update_advertisement(Reservations *reservations);
