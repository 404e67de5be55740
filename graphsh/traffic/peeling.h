/* Finds the pairs that are forced, in a graph of the pairs that are possible.
 *
 * An end's peer may not be traced, so its only candidate may still be another's. The ends are on
 * sides, and a side is complete if nearly all its ends can be given a peer at once. An end of such
 * a side takes its only candidate, which may leave another end with only one. Elsewhere a pair must
 * have enough evidence by itself, and the only one of both its ends. */
#pragma once

#include "graphsh/traffic/transcripts.h"

typedef struct Peeling Peeling;

Peeling *peeling_new(uint32_t ends);
void peeling_free(Peeling *peeling);

/* Clients keep their order, and so do the ends that one listener accepted. */
uint32_t peeling_add_side(Peeling *peeling, bool keeps_order);
void peeling_add_end(Peeling *peeling, EndId id, uint32_t side, OpeningSpan opening);
/* The end may lack a peer even if its side is complete. */
void peeling_excuse(Peeling *peeling, EndId id);

/* Returns its number: the next, unless the pair is known. */
uint32_t peeling_add_pair(Peeling *peeling, EndId client, EndId server, bool is_telling);
bool peeling_has_pair(const Peeling *peeling, EndId id);

typedef void TakePair(void *data, uint32_t pair, EndId client, EndId server);
void peeling_choose(Peeling *peeling, TakePair *take, void *data);
