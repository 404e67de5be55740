/* What writer.c, which gathers records and events into chunks, shares with writer_records.c. */
#pragma once

#include "trace/bytes.h"
#include "trace/chunk_writer.h"
#include "trace/writer.h"

#include <string.h>

struct TraceWriter {
    ChunkWriter *file; /* or NULL */
    EventEncoder *events;
    GByteArray *records;   /* these go before the chunk's events, which may refer to them */
    GByteArray *fields;    /* of the record being built */
    GByteArray *amendment; /* every record so far, if they are for another file; else NULL */
    GArray *positions;     /* ThreadPosition by ThreadId */
    GHashTable *stacks;
    uint32_t written[RECORD_TYPES];
    size_t events_that_fit; /* for certain, before the chunk's size must be looked at again */
    uint32_t lives;
    uint64_t last_sample_ns;
    bool finished;
};

static inline void append_varint(GByteArray *bytes, uint64_t number)
{
    uint8_t varint[MAX_VARINT_BYTES];
    g_byte_array_append(bytes, varint, (guint)(put_varint(varint, number) - varint));
}

static inline void put_number(TraceWriter *writer, uint64_t number)
{
    append_varint(writer->fields, number);
}

static inline void put_optional_id(TraceWriter *writer, uint32_t id)
{
    put_number(writer, id == NO_ID ? 0 : id + 1);
}

static inline void put_string(TraceWriter *writer, const char *text)
{
    guint length = text ? (guint)strnlen(text, MAX_STRING_BYTES) : 0;
    put_number(writer, length);
    g_byte_array_append(writer->fields, (const uint8_t *)text, length);
}

/* Makes a record of the fields put since the last. Returns how many of its type came before. */
uint32_t writer_end_record(TraceWriter *writer, RecordType type);

/* Puts an empty run among the thread's events, which shows a reader where a gap lies. */
void writer_mark_gap(TraceWriter *writer, ThreadId thread);
