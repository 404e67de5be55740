/* Evidence of what passes through stream sockets: their bytes, and when those arrived. */
#pragma once

#include "preload/body_parts.h"
#include "preload/call.h"

/* How far a send was copied before the call, and what to go back to if it sends less. */
typedef struct {
    uint32_t bytes, unneeded;
    BodyParts parts;
} EarlyCopy;

typedef struct {
    int64_t result; /* the call's own */
    uint64_t bytes; /* that it moved */
    bool is_send;
    bool has_buffer; /* calls such as sendfile have none */
    EarlyCopy early;
} StreamTransfer;

#pragma GCC visibility push(hidden)

/* Before a send from a buffer. Once the bytes have gone, another thread may see the reply and use
 * their memory again. So a process with several threads copies them now, and the collector keeps
 * as many as the call turns out to send. */
EarlyCopy streams_copy_early(const Call *call, uint64_t handle);

/* Just before the real send. */
void streams_note_send(uint64_t handle);

/* For a send or a receive that is open and has returned, before its exit is published. */
void streams_report(const Call *call, uint64_t handle, const StreamTransfer *transfer);

/* The same for what a TLS session has read or written. `bytes` is NULL if there is no buffer. */
void streams_copy_plaintext(uint64_t handle, bool is_send, const void *bytes, uint32_t size);

#pragma GCC visibility pop
