/* Publishes a daemon on the local network, through avahi-publish. That is a process of its own, so
 * a D-Bus or an Avahi that hangs never holds up the programs that join the daemon. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* A daemon has the first while it is free. It always has the second, so that a client can queue for
 * a daemon that is never free for as long as Avahi takes to publish it. */
#define SERVICE_FREE "_heddle._tcp"
#define SERVICE_ANY "_heddle-any._tcp"
#define SOCKET_KEY "socket=" /* of the one TXT string */

typedef struct Advertisement Advertisement;

/* It begins withdrawn. Fails if no client would accept that socket's name. */
Advertisement *advertisement_new(const char *service, const char *socket, GError **error);
void advertisement_free(Advertisement *advertisement);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Advertisement, advertisement_free)

/* If Avahi is missing or stopped, it says so once, and keeps trying. */
void advertisement_set_published(Advertisement *advertisement, bool is_published);
