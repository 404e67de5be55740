/* Unix packet sockets, and messages that may carry a descriptor. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* An address is a path, or @NAME for an abstract one. These return a descriptor, or -1 with errno.
 */
int message_listen(const char *address);
int message_connect(const char *address);

/* `fd` is -1 for none. */
bool message_send(int socket, const void *bytes, size_t size, int fd);

/* As recv. `*fd` is -1 if none came. */
ssize_t message_receive(int socket, void *bytes, size_t room, int *fd);
