/* The TLS sessions of the traced processes, each with the framing of its plaintext, and the sockets
 * that carry them. Changes must come in the order of their times.
 *
 * A session is tied to a socket once both have moved the same ciphertext, whichever did so first,
 * or once a library without BIOs has moved a record on it. One that is never tied has no messages.
 */
#pragma once

#include "collector/protocols/framing.h"
#include "preload/tls_note.h"

typedef struct TlsTable TlsTable;
typedef struct TlsSession TlsSession;
typedef struct TlsSocket TlsSocket;

TlsTable *tls_table_new(bool keeps_paths);
/* Free its sockets first. */
void tls_table_free(TlsTable *table);

/* Its session's messages go to the sink, which is copied. */
TlsSocket *tls_socket_new(TlsTable *table, const MessageSink *sink, Side side);
/* The calls in which the two ends agreed on TLS, as a database's do. */
typedef struct {
    CallId first, last;
    uint64_t bytes; /* 0 if there were none */
} OpeningCalls;
/* They count as part of the handshake. No other call may have been added. */
void tls_socket_add_opening(TlsSocket *socket, const OpeningCalls opening[DIRECTIONS]);
/* Ends its session's framing. */
void tls_socket_free(TlsSocket *socket);
/* The note's step is TLS_STEP_NONE if the shim did not look at the call's bytes. */
void tls_socket_add_call(TlsSocket *socket, ProcessId process, Direction direction, CallId call,
                         uint64_t bytes, const TlsNote *note);
bool tls_socket_has_session(const TlsSocket *socket);

/* For a note of ciphertext, a flush or an end. */
void tls_table_apply(TlsTable *table, ProcessId process, const TlsNote *note);
/* The process has ended, or its calls were lost; or those of any process if it is NO_ID. */
void tls_table_end_process(TlsTable *table, ProcessId process, bool lost_calls);

/* NULL if there is none. Borrowed until the table next changes. */
TlsSession *tls_table_find(const TlsTable *table, ProcessId process, uint64_t address);
/* Begins a read's or a write's plaintext. Returns the call as which the framing is to know it. */
CallId tls_table_add_plaintext(TlsTable *table, ProcessId process, uint64_t handle,
                               const TlsNote *note);
/* These are NULL before its first plaintext, and while it is not tied. */
Framing *tls_session_framing(const TlsSession *session);
const void *tls_session_sink_data(const TlsSession *session);
/* Whether no more of its plaintext is needed. The handle tells it from a later session at its
 * address, whose changes have yet to be applied. */
bool tls_session_has_given_up(const TlsSession *session, uint64_t handle);
