/* What the two halves of a TraceWriter share: its state, and how a record is put together. */
#pragma once

#include "trace/carried_state.h"
#include "trace/context_encoder.h"
#include "trace/message_encoder.h"

#include <string.h>

typedef struct TraceWriter {
    uint64_t calls_end_ns; /* or 0 */
    ChunkBuffer chunk;
    CarriedState *carried;
    uint64_t last_ns; /* how much of the trace to keep, or 0 for all */
    struct {
        uint64_t items, most_items;
        uint64_t start_ns, earliest_ns;
    } section;
    uint64_t latest_ns;
    GByteArray *amendment; /* every record so far, if they are for another file; else NULL */
    GHashTable *stacks;
    MessageEncoder messages;
    ContextEncoder contexts;
    uint32_t written[RECORD_TYPES];
    uint32_t lives;
    uint64_t calls, events, message_count;
    uint64_t last_sample_ns;
    bool has_sample; /* in this section */
} TraceWriter;

static inline void put_number(TraceWriter *writer, uint64_t number)
{
    append_varint(writer->chunk.fields, number);
}

#define PUT_NUMBERS(writer, ...) \
    put_numbers(writer, (uint64_t[]){__VA_ARGS__}, G_N_ELEMENTS(((uint64_t[]){__VA_ARGS__})))

static inline void put_numbers(TraceWriter *writer, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        put_number(writer, numbers[i]);
}

static inline void put_optional_id(TraceWriter *writer, uint32_t id)
{
    put_number(writer, id == NO_ID ? 0 : id + 1);
}

static inline void put_string(TraceWriter *writer, const char *text)
{
    guint length = text ? (guint)strnlen(text, MAX_STRING_BYTES) : 0;
    put_number(writer, length);
    g_byte_array_append(writer->chunk.fields, (const uint8_t *)text, length);
}

/* Makes a record of the fields put since the last. Returns how many of its type came before. */
static inline uint32_t end_record(TraceWriter *writer, RecordType type)
{
    const GByteArray *fields = writer->chunk.fields;
    if (writer->amendment)
        append_record(writer->amendment, type, fields);
    carried_state_see_record(writer->carried, type, writer->written[type],
                             (Bytes){fields->data, fields->data + fields->len, false});
    chunk_buffer_end_record(&writer->chunk, type);
    writer->section.items++;
    return writer->written[type]++;
}

static inline void see_times(TraceWriter *writer, uint64_t earliest_ns, uint64_t latest_ns)
{
    writer->section.earliest_ns = MIN(writer->section.earliest_ns, earliest_ns);
    writer->latest_ns = MAX(writer->latest_ns, latest_ns);
}
