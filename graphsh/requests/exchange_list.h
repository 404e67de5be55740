/* Exchanges while they are being found. Their ids count in order of finding, until the list is
 * finished. */
#pragma once

#include "graphsh/model/ranked_set.h"
#include "graphsh/requests/connection_calls.h"
#include "graphsh/requests/exchange.h"

typedef struct {
    const ConnectionCalls *calls;
    GArray *exchanges;   /* Exchange */
    GArray *first_calls; /* by exchange: the index in `calls` of the one with its first byte */
    GArray *shares;      /* ExchangeShare */
    GArray *uncalled;    /* UncalledReply */
    /* Only once finished: */
    RankedSet movers;      /* the calls that have shares */
    uint32_t *first_share; /* by rank among those, and one more */
} ExchangeList;

ExchangeList exchange_list_new(const ConnectionCalls *calls);

/* Begins an exchange whose call has its first byte in this read or write. */
ExchangeId exchange_list_begin(ExchangeList *list, const ConnectionCall *call);
/* Adds bytes to an exchange: to its call or to its reply, by the way that they went. Those of one
 * read or write are added in their order. */
void exchange_list_add_bytes(ExchangeList *list, ExchangeId id, const ConnectionCall *call,
                             uint32_t start, uint32_t bytes);

/* Numbers the exchanges by time, and sorts the shares by invocation. */
void exchange_list_finish(ExchangeList *list);

/* Valid until the next exchange is begun. */
static inline Exchange *exchange_list_at(const ExchangeList *list, ExchangeId id)
{
    return &g_array_index(list->exchanges, Exchange, id);
}

/* Does nothing for NO_ID. */
static inline void exchange_list_doubt(ExchangeList *list, ExchangeId id, RequestDoubt doubt)
{
    if (id != NO_ID)
        exchange_list_at(list, id)->doubts |= request_doubt_bit(doubt);
}

static inline const ConnectionCall *exchange_list_first_call(const ExchangeList *list,
                                                             ExchangeId id)
{
    return &list->calls->calls[g_array_index(list->first_calls, uint32_t, id)];
}
