/* The first pass of finding requests: each connection's calls, paired with their replies. It uses
 * the messages that were framed, and where there are none takes the ends to speak in turn. */
#pragma once

#include "graphsh/requests/exchange.h"

typedef struct Exchanges Exchanges;

const Exchanges *context_exchanges(Context *context);

uint32_t exchanges_count(const Exchanges *exchanges);
const Exchange *exchanges_get(const Exchanges *exchanges, ExchangeId id);

/* In the order of their bytes; sets *count. A call that moved only control messages has none.
 * Takes constant time. */
const ExchangeShare *exchanges_shares(const Exchanges *exchanges, InvocationId id, uint32_t *count);

/* Of UncalledReply, in no order. */
const GArray *exchanges_uncalled_replies(const Exchanges *exchanges);
