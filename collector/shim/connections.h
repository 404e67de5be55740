/* Accepts connections in GLib's default main context, and reads one message from each: a program's
 * greeting, or a request to the daemon. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/socket.h>

typedef struct Connections Connections;

typedef struct {
    int socket; /* closed afterwards */
    struct ucred peer;
    bool is_request;
    const void *bytes;
    size_t size;
} ClientMessage;

typedef void ClientHandler(void *context, const ClientMessage *message);

/* Takes over `listener`. NULL, with errno set, on failure. */
Connections *connections_new(int listener, ClientHandler *handle, void *context);
void connections_free(Connections *connections);

/* Accepts from one more until it is closed, which only the main context may do. */
void connections_add_listener(Connections *connections, int listener);
void connections_close_listener(Connections *connections, int listener);

/* Call a few times a second. It drops those that stay silent. */
void connections_tick(Connections *connections);

/* Handles greetings until either descriptor is readable, even from within a handler, and says
 * whether the first is. Requests wait. */
bool connections_greet_until(Connections *connections, int fd, int other_fd);
