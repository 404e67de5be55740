/* Gathers records and events into a chunk, and writes it to the file when it is full. */
#pragma once

#include "trace/chunk_writer.h"

enum { FULL_CHUNK_BYTES = 256 << 10 };

typedef struct {
    ChunkWriter *file; /* or NULL */
    EventEncoder *events;
    GByteArray *records;    /* these go before the chunk's events, which may refer to them */
    GArray *positions;      /* ThreadPosition by ThreadId */
    size_t events_that_fit; /* for certain, before the chunk's size must be looked at again */
    bool finished;
} ChunkBuffer;

ChunkBuffer chunk_buffer_new(ChunkWriter *file); /* takes the file */
void chunk_buffer_clear(ChunkBuffer *chunk);
void chunk_buffer_flush(ChunkBuffer *chunk);

/* Writes the chunk if it is full. Returns the bytes that it then has room for, at least 1. */
size_t chunk_buffer_make_room(ChunkBuffer *chunk);

void chunk_buffer_add_events(ChunkBuffer *chunk, ThreadId thread, const TraceEvent *events,
                             size_t count);

/* Puts an empty run among the thread's events, which shows a reader where a gap lies. */
void chunk_buffer_mark_gap(ChunkBuffer *chunk, ThreadId thread);

static inline void append_varint(GByteArray *bytes, uint64_t number)
{
    uint8_t varint[MAX_VARINT_BYTES];
    g_byte_array_append(bytes, varint, (guint)(put_varint(varint, number) - varint));
}
