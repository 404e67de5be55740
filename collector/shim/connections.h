/* Accepts connections in GLib's default main context, and hears one message from each: a program's
 * greeting, or a request to the daemon. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/socket.h>

typedef struct Callers Callers;

typedef struct {
    int socket; /* closed afterwards */
    struct ucred peer;
    bool is_request;
    const void *bytes;
    size_t size;
} CallerMessage;

typedef void CallerHandler(void *context, const CallerMessage *message);

/* Takes over `listener`. */
Callers *callers_new(int listener, CallerHandler *handle, void *context);
void callers_free(Callers *callers);

/* Call a few times a second. It drops those that stay silent. */
void callers_tick(Callers *callers);

/* Hears greetings until either descriptor is readable, even from within a handler, and says whether
 * the first is. Requests wait. */
bool callers_greet_until(Callers *callers, int fd, int other_fd);
