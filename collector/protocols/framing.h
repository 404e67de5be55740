/* Finds the messages in one stream connection's bytes. The protocol is recognised by content: every
 * framer is tried until one is sure, and where none is, the connection has no messages. */
#pragma once

#include "collector/protocols/parser.h"

typedef struct Framing Framing;

/* `at_start` says that no byte has passed yet. The sink is copied. */
Framing *framing_new(const MessageSink *sink, Side side, bool at_start);
/* Hands on unfinished messages as cut. */
void framing_free(Framing *framing);

/* Calls come in the order in which they moved their bytes. Each begins with this, and then its
 * bytes follow, in any number of pieces that are seen or skipped. */
void framing_begin_call(Framing *framing, Direction direction, CallId call);
void framing_add(Framing *framing, Direction direction, const uint8_t *bytes, size_t size);
void framing_skip(Framing *framing, Direction direction, uint64_t size);

/* No more bytes will go this way. */
void framing_finish(Framing *framing, Direction direction);
/* Some calls were lost, so the protocol has to be found again in mid-connection. */
void framing_lose_calls(Framing *framing);

/* Its bytes are known to be encrypted. */
void framing_give_up(Framing *framing);

/* How many of the next bytes can be skipped at no loss. UINT64_MAX means the rest of this call. */
uint64_t framing_unneeded(const Framing *framing, Direction direction);
/* What follows those bytes. */
BodyPart framing_next_part(const Framing *framing, Direction direction);
/* Whether it will never need another byte. */
bool framing_has_given_up(const Framing *framing);
