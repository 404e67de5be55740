/* Internet addresses as a trace spells them: "127.0.0.1:80", "[::1]:80". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* ":80", or "" if it has no port. */
const char *address_port(const char *address);
uint16_t address_port_number(const char *address); /* or 0 */
char *address_interface(const char *address);      /* all but the port, for g_free() */
/* Whether its port is one that a kernel picks for a client. */
bool address_has_high_port(const char *address);
bool address_is_wildcard(const char *address);
/* Whether it means the sender's own host, whichever that is. */
bool address_is_local(const char *address);
bool address_same_interface(const char *a, const char *b);
/* Whether a socket bound to `bound` is reached by, or sends as, `address`. */
bool address_covers(const char *bound, const char *address);
