/* Records the reads and writes that stdio makes on stream sockets.
 *
 * glibc makes them by internal calls, which no wrapper sees, but it reaches those through the
 * virtual table of every FILE. The shim puts itself in that table once the process has a FILE on a
 * socket, and until then stdio is untouched. */
#pragma once

#include "preload/call.h"

#pragma GCC visibility push(hidden)

/* A FILE has this descriptor, or is about to. */
void stdio_note_descriptor(int fd);
/* The process uses a stream socket, to which it may print. */
void stdio_note_socket(void);
/* Both, after an attach. No other thread may be running. */
void stdio_note_open_files(void);

/* As call_real(), for a call that has a `stream`. */
long stdio_call_real(const Call *call);

#pragma GCC visibility pop
