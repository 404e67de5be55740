/* Which incoming exchange a call worked for, as far as its context pointers tell. A pointer that
 * one request's reads and writes hold, and no overlapping request's do, ties to that request any
 * other call that holds it between the request's first read and its last write. */
#pragma once

#include "graphsh/requests/exchanges.h"

typedef struct Ties Ties;

enum { MAX_TIE_CANDIDATES = 3 };

typedef struct {
    uint8_t count; /* 0 where the pointers say nothing, as when requests never overlap */
    bool is_sure;  /* of the first candidate; else they are only the likeliest */
    ExchangeId candidates[MAX_TIE_CANDIDATES]; /* incoming exchanges, the likeliest first */
} Tie;

extern const Analysis ties_analysis;
const Ties *context_ties(Context *context);

/* Only sends, receives, connects, watched functions and calls that wake a thread have pointers. A
 * read or write of an incoming exchange's bytes has no tie: see exchanges_shares(). It takes a
 * binary search for each pointer. */
Tie ties_of_call(const Ties *ties, InvocationId id);

/* The parent of an outgoing exchange, by the calls that moved its call and its reply. This is
 * better evidence than the tie of any one of them. */
Tie ties_of_exchange(const Ties *ties, ExchangeId outgoing);
