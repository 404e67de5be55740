/* Looks at the first and the last of the bytes that a call has moved, which may be TLS records. */
#pragma once

#include "preload/call.h"
#include "preload/program_memory.h"

#include <sys/uio.h>

#pragma GCC visibility push(hidden)

typedef struct {
    const struct iovec *parts; /* they may have room for more than `size` */
    size_t count;
    uint32_t size;
    MemoryReader memory;
} MovedBytes;

/* Sets the parts of a send or a receive. A batch of messages has none. */
void moved_bytes_find(MovedBytes *moved, const Call *call, struct iovec *only_part);

/* As the fields of a TlsNote. */
uint8_t tls_records_first_type(MovedBytes *moved);
uint64_t tls_records_tail(MovedBytes *moved);

#pragma GCC visibility pop
