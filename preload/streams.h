/* Evidence of what passes through stream sockets: their bytes, and when those arrived. */
#pragma once

#include "preload/call.h"

#pragma GCC visibility push(hidden)

/* Just before the real send. */
void streams_note_send(uint64_t handle);

/* For a send or a receive that is open and has moved bytes, before its exit is published. `result`
 * is the call's own. Calls such as sendfile have no buffer. */
void streams_report(const Call *call, uint64_t handle, bool is_send, bool has_buffer,
                    int64_t result);

#pragma GCC visibility pop
