/* A call and its reply on a connection. */
#pragma once

#include "graphsh/causes/channels.h"
#include "graphsh/requests/doubts.h"

typedef uint32_t ExchangeId; /* from 0, by the time at which its first byte was read or written */

/* The recorded calls that moved a message's first and last byte. Both are NO_ID if it has none. */
typedef struct {
    InvocationId first, last;
    uint64_t bytes;
} MessageSpan;

typedef enum {
    ARRIVAL_READ,   /* there is no evidence before the read returned */
    ARRIVAL_POLL,   /* the poll or accept that announced it */
    ARRIVAL_KERNEL, /* the kernel's time at which it received the bytes */
    ARRIVAL_SEND,   /* a traced client's send */
} ArrivalEvidence;

/* A call and its reply, or a one-way message, as one end of a connection saw it. */
typedef struct {
    EndId end;
    bool is_incoming; /* this end received the call; else it made it */
    bool one_way;
    bool is_encrypted; /* the places of its shares are estimates */
    /* An unanswered call has no reply. One that was sent unrecorded has the call's last read. */
    MessageSpan call, reply;
    ExchangeId peer; /* the same exchange at the other end if that is traced, or NO_ID */
    uint32_t number; /* the low bits of one that the other end gives it too, or NO_ID */
    const char *protocol, *operation, *status; /* borrowed from the trace; NULL if unknown */
    uint32_t content; /* as in TraceMessage: it joins a publication to its deliveries */
    RequestDoubts doubts;

    /* Of an incoming exchange: the earliest evidence that it had arrived, as from tree_call(). */
    uint64_t arrival_ns;
    uint64_t margin_ns; /* how much earlier than that it may have come */
    ArrivalEvidence arrival;
    InvocationId arrival_call; /* the poll, accept or send; or NO_ID */
} Exchange;

/* The bytes of one read or write that belong to one exchange. Where messages are interleaved, an
 * exchange may have several shares of one call. */
typedef struct {
    ExchangeId exchange;
    InvocationId call;
    uint32_t start, bytes; /* among those that the call moved */
    bool is_reply;
} ExchangeShare;

/* A write that may have ended the reply to a call which was not recorded. */
typedef struct {
    InvocationId write;
    uint32_t number; /* as in Exchange */
    bool is_likely;  /* else it is only the first thing said in an unknown protocol */
} UncalledReply;
