/* Messages to and from the collector's socket. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(hidden)

/* Connects `socket` to the collector, and sends a message. The timeout holds for later calls too.
 */
bool collector_socket_send_first(long socket, const void *bytes, size_t size, long timeout_ms);

/* Returns the message's size, or minus an error number. `*fd` is -1 if no descriptor came. */
long collector_socket_receive(long socket, void *bytes, size_t size, int *fd);

#pragma GCC visibility pop
