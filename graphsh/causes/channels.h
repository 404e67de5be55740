/* The sockets, pipes and eventfds of everything loaded, and which write's bytes each read took. */
#pragma once

#include "graphsh/causes/doubt.h"
#include "graphsh/model/context.h"

typedef struct Channels Channels;
typedef uint32_t EndId;

typedef enum {
    OPENED_UNSEEN,
    OPENED_BY_ACCEPT, /* or found on a port or path where its process listens */
    OPENED_BY_CONNECT,
    OPENED_AS_PAIR,
} Opening;

/* One end of a channel, which is the same through dup, fork and exec. An unconnected datagram
 * socket has an end for each address that it talks to. An eventfd is its own peer. */
typedef struct {
    ChannelKind kind;
    Opening opening;
    InvocationId opened_by;     /* the accept, connect or pair; or NO_ID */
    EndId peer;                 /* NO_ID unless it is traced */
    const char *local, *remote; /* or "" */
} End;

/* Bytes that went from one write to one read. */
typedef struct {
    InvocationId write, read;
    uint64_t bytes;
    uint64_t offset; /* of the first, among those that recorded reads took from the channel */
    bool inferred;   /* the offsets are in doubt */
    Doubt doubt;     /* why */
} Delivery;

const Channels *context_channels(Context *context);

uint32_t channels_count(const Channels *channels);
const End *channels_end(const Channels *channels, EndId id);

/* The end that a call uses or, for an accept, opens; else NO_ID. Takes constant time. */
EndId channels_end_of(const Channels *channels, InvocationId id);

/* The deliveries of a read or of a write, in the order of their bytes. Sets *count. A read
 * with MSG_PEEK has none. An eventfd's read has one of 8 bytes for each write that it took. */
const Delivery *channels_deliveries(const Channels *channels, InvocationId id, uint32_t *count);

/* Whether a call took bytes out of a channel or put some in. */
bool call_moves_bytes(const TreeCall *call);
/* How many an invocation moved, or 0. */
uint64_t channels_bytes_moved(const CallTree *tree, InvocationId id);
