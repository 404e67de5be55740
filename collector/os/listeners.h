/* Who listens on a TCP port, in Heddle's own network namespace or else in the one other that has
 * it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Appends the pid_t of each process that holds a listening socket of the port, on any address of
 * IPv4 or IPv6. Fails if none can be seen. */
bool listeners_find(uint16_t port, GArray *pids, GError **error);
