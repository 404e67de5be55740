#include "trace/chunk_buffer.h"

#include "trace/keeping.h"

/* Near the size limit chunks get smaller, so that little is lost with the one that does not fit. */
enum { SMALLEST_CHUNK_BYTES = 256 };

typedef struct {
    ThreadPosition position;
    uint32_t section; /* in which that holds */
} WrittenThread;

ChunkBuffer chunk_buffer_new(ChunkWriter *file)
{
    return (ChunkBuffer){.file = file,
                         .events = event_encoder_new(FULL_CHUNK_BYTES + MAX_EVENT_BYTES),
                         .fields = g_byte_array_new(),
                         .lasting = g_byte_array_new(),
                         .records = g_byte_array_new(),
                         .kind = CHUNK_TIMED,
                         .positions = g_array_new(false, true, sizeof(WrittenThread))};
}

void chunk_buffer_clear(ChunkBuffer *chunk)
{
    g_clear_pointer(&chunk->file, chunk_writer_free);
    event_encoder_free(chunk->events);
    g_byte_array_unref(chunk->fields);
    g_byte_array_unref(chunk->lasting);
    g_byte_array_unref(chunk->records);
    g_array_unref(chunk->positions);
}

/* Writes the chunks if they are full. Returns the bytes that they then have room for, at least 1.
 */
static size_t make_room(ChunkBuffer *chunk)
{
    uint64_t room = chunk->file ? chunk_writer_room(chunk->file) : UINT64_MAX;
    size_t full = CLAMP(room / 2, SMALLEST_CHUNK_BYTES, FULL_CHUNK_BYTES);
    size_t used = chunk->lasting->len + chunk->records->len + event_encoder_size(chunk->events);
    if (used < full)
        return full - used;
    chunk_buffer_flush(chunk);
    return 1;
}

void chunk_buffer_flush(ChunkBuffer *chunk)
{
    ByteSpan spans[1 + 2 * COLUMN_COUNT];
    uint8_t lengths[COLUMN_COUNT][MAX_VARINT_BYTES];
    size_t count = 1, events_bytes = 0;
    if (event_encoder_size(chunk->events) > 0) {
        for (EventColumn column = 0; column < COLUMN_COUNT; column++) {
            ByteSpan bytes = event_encoder_column(chunk->events, column);
            uint8_t *length = lengths[column];
            ByteSpan head = {length, (size_t)(put_varint(length, bytes.size) - length)};
            spans[count++] = head;
            spans[count++] = bytes;
            events_bytes += head.size + bytes.size;
        }
        append_varint(chunk->records, RECORD_EVENTS);
        append_varint(chunk->records, events_bytes);
    }
    spans[0] = (ByteSpan){chunk->records->data, chunk->records->len};
    const bool writes = chunk->file && !chunk->finished;
    if (writes && chunk->lasting->len > 0)
        chunk_writer_append(chunk->file, CHUNK_LASTING,
                            &(ByteSpan){chunk->lasting->data, chunk->lasting->len}, 1);
    if (writes && chunk->records->len > 0)
        chunk_writer_append(chunk->file, chunk->kind, spans, count);
    g_byte_array_set_size(chunk->lasting, 0);
    g_byte_array_set_size(chunk->records, 0);
    event_encoder_clear(chunk->events);
    chunk->events_that_fit = 0;
}

void chunk_buffer_end_record(ChunkBuffer *chunk, RecordType type)
{
    append_record(record_keeping(type) == KEEP_ALWAYS ? chunk->lasting : chunk->records, type,
                  chunk->fields);
    g_byte_array_set_size(chunk->fields, 0);
    chunk->events_that_fit = 0;
    make_room(chunk);
}

void chunk_buffer_switch(ChunkBuffer *chunk, ChunkKind kind)
{
    chunk_buffer_flush(chunk);
    chunk->kind = kind;
    if (kind == CHUNK_SECTION) {
        chunk->section++;
        event_encoder_restart(chunk->events);
    }
}

void chunk_buffer_add_thread(ChunkBuffer *chunk)
{
    g_array_set_size(chunk->positions, chunk->positions->len + 1);
}

static WrittenThread *written_thread(const ChunkBuffer *chunk, ThreadId thread)
{
    g_assert(thread < chunk->positions->len);
    return &g_array_index(chunk->positions, WrittenThread, thread);
}

uint64_t chunk_buffer_thread_time_ns(const ChunkBuffer *chunk, ThreadId thread)
{
    return written_thread(chunk, thread)->position.time_ns;
}

void chunk_buffer_mark_gap(ChunkBuffer *chunk, ThreadId thread)
{
    make_room(chunk);
    event_encoder_add(chunk->events, thread, &written_thread(chunk, thread)->position, NULL, 0);
}

static void encode(ChunkBuffer *chunk, ThreadId thread, const TraceEvent *events, size_t count)
{
    ThreadPosition *position = &written_thread(chunk, thread)->position;
    while (count > 0) {
        if (chunk->events_that_fit == 0) {
            size_t room = make_room(chunk);
            if (chunk->file && chunk_writer_failure(chunk->file))
                return;
            chunk->events_that_fit = 1 + (room - 1) / MAX_EVENT_BYTES;
        }
        size_t run = MIN(count, chunk->events_that_fit);
        event_encoder_add(chunk->events, thread, position, events, run);
        chunk->events_that_fit -= run;
        events += run;
        count -= run;
    }
}

void chunk_buffer_add_events(ChunkBuffer *chunk, ThreadId thread, const TraceEvent *events,
                             size_t count)
{
    WrittenThread *written = written_thread(chunk, thread);
    /* A thread's time counts from 0 in each section, and still must not go back. */
    if (written->section != chunk->section && count > 0) {
        TraceEvent first = *events++;
        count--;
        first.time_ns = MAX(first.time_ns, written->position.time_ns);
        *written = (WrittenThread){.section = chunk->section};
        encode(chunk, thread, &first, 1);
    }
    encode(chunk, thread, events, count);
}
