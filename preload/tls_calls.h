/* Follows the calls of OpenSSL and GnuTLS, from the hooks of their probes. These publish no events:
 * only each session's plaintext, and the evidence that ties it to a socket. See tls_note.h. */
#pragma once

#include "preload/streams.h"

#pragma GCC visibility push(hidden)

/* For a stream socket's send or receive that is open and has moved bytes. */
void tls_calls_report_socket(const Call *call, uint64_t handle, const StreamTransfer *transfer);

#pragma GCC visibility pop
