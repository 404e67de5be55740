/* Gathers records and events into chunks, and writes those to the file when they are full. */
#pragma once

#include "trace/chunk_writer.h"

enum { FULL_CHUNK_BYTES = 256 << 10 };

typedef struct {
    ChunkWriter *file; /* or NULL */
    EventEncoder *events;
    GByteArray *fields;     /* of the record being built */
    GByteArray *lasting;    /* records for a CHUNK_LASTING, which is written first */
    GByteArray *records;    /* the others. They go before the events, which may refer to them. */
    ChunkKind kind;         /* of the chunk that those go in */
    GArray *positions;      /* WrittenThread by ThreadId */
    uint32_t section;       /* how many have ended */
    size_t events_that_fit; /* for certain, before the chunk's size must be looked at again */
    bool finished;
} ChunkBuffer;

ChunkBuffer chunk_buffer_new(ChunkWriter *file); /* takes the file */
void chunk_buffer_clear(ChunkBuffer *chunk);
void chunk_buffer_flush(ChunkBuffer *chunk);

/* Makes a record of `fields`, and empties those. */
void chunk_buffer_end_record(ChunkBuffer *chunk, RecordType type);

/* Flushes, and puts what follows in chunks of this kind. After CHUNK_SECTION, events are encoded
 * without regard to earlier ones. */
void chunk_buffer_switch(ChunkBuffer *chunk, ChunkKind kind);

void chunk_buffer_add_thread(ChunkBuffer *chunk);
void chunk_buffer_add_events(ChunkBuffer *chunk, ThreadId thread, const TraceEvent *events,
                             size_t count);

/* Of the thread's latest event, as a reader will have it. */
uint64_t chunk_buffer_thread_time_ns(const ChunkBuffer *chunk, ThreadId thread);

/* Puts an empty run among the thread's events, which shows a reader where a gap lies. */
void chunk_buffer_mark_gap(ChunkBuffer *chunk, ThreadId thread);

static inline void append_varint(GByteArray *bytes, uint64_t number)
{
    uint8_t varint[MAX_VARINT_BYTES];
    g_byte_array_append(bytes, varint, (guint)(put_varint(varint, number) - varint));
}

static inline void append_record(GByteArray *records, RecordType type, const GByteArray *fields)
{
    append_varint(records, type);
    append_varint(records, fields->len);
    g_byte_array_append(records, fields->data, fields->len);
}
