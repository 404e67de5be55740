/* Counts requests while they are recorded, well enough to show progress and to know when there are
 * enough. graphsh finds the exact ones afterwards. A port here is a digest of a TCP port's number
 * or of a Unix socket's path, and 0 if there is none. */
#pragma once

#include <stdint.h>

typedef struct RequestTally RequestTally;

RequestTally *request_tally_new(void);
void request_tally_free(RequestTally *tally);

/* A traced process has received a request at this port. */
void request_tally_add(RequestTally *tally, uint64_t port);
/* A traced process has sent one to this port. */
void request_tally_note_client(RequestTally *tally, uint64_t port);

/* The requests at the ports that no traced process calls, so that one which passes through several
 * tiers counts once. If the clients are traced too, those at the busiest port. */
uint64_t request_tally_count(const RequestTally *tally);
