/* Unix packet sockets, and messages that may carry a descriptor. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* An address is a path, or @NAME for an abstract one. These return a descriptor, or -1 with errno.
 */
int message_listen(const char *address);
int message_connect(const char *address);

/* Takes over a Unix socket of this type, or -1. */
#define MESSAGE_LISTENER_TYPE (SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK)
int message_listen_with(int socket, const char *address);

/* `fd` is -1 for none. */
bool message_send(int socket, const void *bytes, size_t size, int fd);

/* As recv. `*fd` is -1 if none came. */
ssize_t message_receive(int socket, void *bytes, size_t room, int *fd);
