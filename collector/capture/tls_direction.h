/* One direction of a TLS session. Its plaintext is framed at once, in chunks: the bytes of one read
 * or write. A message then waits here until the socket calls that carried its chunks are known. */
#pragma once

#include "collector/capture/ciphertext_calls.h"
#include "collector/protocols/parser.h"

typedef struct TlsDirection TlsDirection;

/* The sink is given messages whose calls are the socket's. It is borrowed. */
TlsDirection *tls_direction_new(Direction direction, const MessageSink *sink);
void tls_direction_free(TlsDirection *way);

/* The session has moved this much more ciphertext. Returns how much it has moved in all. */
int64_t tls_direction_add_ciphertext(TlsDirection *way, uint32_t bytes, bool begins_record);
/* The ciphertext so far has none of the plaintext that is yet to be written. */
void tls_direction_pass_ciphertext(TlsDirection *way);
/* The session's first `offset` bytes of ciphertext end where the socket's first `socket_offset` do.
 * `calls` is borrowed. With `from_start`, the session's handshake was seen. */
void tls_direction_align(TlsDirection *way, int64_t offset, CiphertextCalls *calls,
                         int64_t socket_offset, bool from_start);

/* Returns the chunk's number, which stands for a call in the framing. */
CallId tls_direction_add_chunk(TlsDirection *way, uint32_t bytes);
/* The chunks that the library had held back are in the ciphertext since the last write. */
void tls_direction_flush(TlsDirection *way);

/* The first few chunks may end a login that began before TLS, and then are no requests. */
void tls_direction_expect_login(TlsDirection *way);

/* A message whose calls are chunks' numbers. */
void tls_direction_add_message(TlsDirection *way, const TraceMessage *message, uint64_t digest);
/* Hands on the messages whose calls are known by now. */
void tls_direction_release(TlsDirection *way);
/* No more will pass, and every message has been added. A message that was sent in part is cut. With
 * `is_complete` nothing was missed, so calls after the last plaintext carried only TLS's own. */
void tls_direction_finish(TlsDirection *way, bool is_complete);
