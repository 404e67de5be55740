/* One direction of a connection: the bytes that some framer has yet to consume, and the calls that
 * moved them. Bytes are wiped as they are dropped. */
#pragma once

#include "collector/protocols/framer.h"

typedef struct {
    uint64_t offset; /* of its first byte */
    CallId call;
} StreamCall;

/* It begins as zeros. */
typedef struct {
    uint64_t end; /* how many bytes have passed, seen or not */
    /* The last `size` of them. Between stream_add() and stream_keep() they may be the caller's. */
    const uint8_t *bytes;
    size_t size;
    uint8_t *buffer;
    size_t capacity;
    StreamCall *calls; /* those that moved the kept bytes, and the byte before them */
    uint32_t call_count, call_capacity;
} Stream;

/* The next bytes are the first that this call moved. */
void stream_begin_call(Stream *stream, CallId call);
/* Borrows them until stream_keep(). */
void stream_add(Stream *stream, const uint8_t *bytes, size_t size);
/* Drops the bytes before `offset`, and copies the rest. */
void stream_keep(Stream *stream, uint64_t offset);
/* Drops all bytes, and passes over this many more. */
void stream_skip(Stream *stream, uint64_t size);
void stream_clear(Stream *stream);

/* Of a byte that is kept, or the one before those. */
StreamPosition stream_position(const Stream *stream, uint64_t offset);
