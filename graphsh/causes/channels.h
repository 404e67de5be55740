/* The sockets, pipes and eventfds of everything loaded, and which write's bytes each read took. */
#pragma once

#include "graphsh/model/context.h"
#include "graphsh/traffic/ends.h"

typedef struct Channels Channels;

const Channels *context_channels(Context *context);

uint32_t channels_count(const Channels *channels);
const End *channels_end(const Channels *channels, EndId id);
uint32_t channels_call_count(const Channels *channels, EndId id); /* of those on it */

/* The end that a call uses or, for an accept, opens; else NO_ID. Takes constant time. */
EndId channels_end_of(const Channels *channels, InvocationId id);

/* The deliveries of a read or of a write, in the order of their bytes. Sets *count. A read
 * with MSG_PEEK has none. An eventfd's read has one of 8 bytes for each write that it took. */
const Delivery *channels_deliveries(const Channels *channels, InvocationId id, uint32_t *count);

/* Whether a call took bytes out of a channel or put some in. */
bool call_moves_bytes(const TreeCall *call);
/* How many an invocation moved, or 0. */
uint64_t channels_bytes_moved(const CallTree *tree, InvocationId id);
