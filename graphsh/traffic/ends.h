/* The ends of channels, and the bytes that pass between them. */
#pragma once

#include "graphsh/model/tree.h"
#include "graphsh/traffic/doubt.h"

typedef uint32_t EndId;

typedef enum {
    OPENED_UNSEEN,
    OPENED_BY_ACCEPT, /* or found on a port or path where its process listens */
    OPENED_BY_CONNECT,
    OPENED_AS_PAIR,
} Opening;

/* What sizes and times show of an end that no addresses pair. */
typedef enum {
    TRANSLATION_NONE,
    TRANSLATION_INFERRED,  /* its peer */
    TRANSLATION_UNDECIDED, /* that its peer may be traced, but not which end it is */
} Translation;

/* One end of a channel, which is the same through dup, fork and exec. An unconnected datagram
 * socket has an end for each address that it talks to. An eventfd is its own peer. */
typedef struct {
    ChannelKind kind;
    Opening opening;
    InvocationId opened_by;     /* the accept, connect or pair; or NO_ID */
    EndId peer;                 /* NO_ID unless it is traced */
    const char *local, *remote; /* or "" */
    Translation translation;
} End;

/* Pipes and eventfds carry hand-offs, not requests. */
static inline bool end_is_connection(const End *end)
{
    return end->kind >= CHANNEL_TCP && end->kind <= CHANNEL_UNIX_DATAGRAM;
}

/* Bytes that went from one write to one read. */
typedef struct {
    InvocationId write, read;
    uint64_t bytes;
    uint64_t offset; /* of the first, among those that recorded reads took from the channel */
    bool inferred;   /* the offsets are in doubt */
    Doubt doubt;     /* why */
} Delivery;
