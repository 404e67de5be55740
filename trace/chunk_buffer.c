#include "trace/chunk_buffer.h"

/* Near the size limit chunks get smaller, so that little is lost with the one that does not fit. */
enum { SMALLEST_CHUNK_BYTES = 256 };

ChunkBuffer chunk_buffer_new(ChunkWriter *file)
{
    return (ChunkBuffer){.file = file,
                         .events = event_encoder_new(FULL_CHUNK_BYTES + MAX_EVENT_BYTES),
                         .records = g_byte_array_new(),
                         .positions = g_array_new(false, true, sizeof(ThreadPosition))};
}

void chunk_buffer_clear(ChunkBuffer *chunk)
{
    g_clear_pointer(&chunk->file, chunk_writer_free);
    event_encoder_free(chunk->events);
    g_byte_array_unref(chunk->records);
    g_array_unref(chunk->positions);
}

size_t chunk_buffer_make_room(ChunkBuffer *chunk)
{
    uint64_t room = chunk->file ? chunk_writer_room(chunk->file) : UINT64_MAX;
    size_t full = CLAMP(room / 2, SMALLEST_CHUNK_BYTES, FULL_CHUNK_BYTES);
    size_t used = chunk->records->len + event_encoder_size(chunk->events);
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
    if (chunk->records->len > 0 && chunk->file && !chunk->finished)
        chunk_writer_append(chunk->file, spans, count);
    g_byte_array_set_size(chunk->records, 0);
    event_encoder_clear(chunk->events);
    chunk->events_that_fit = 0;
}

static ThreadPosition *position_of(ChunkBuffer *chunk, ThreadId thread)
{
    g_assert(thread < chunk->positions->len);
    return &g_array_index(chunk->positions, ThreadPosition, thread);
}

void chunk_buffer_mark_gap(ChunkBuffer *chunk, ThreadId thread)
{
    chunk_buffer_make_room(chunk);
    event_encoder_add(chunk->events, thread, position_of(chunk, thread), NULL, 0);
}

void chunk_buffer_add_events(ChunkBuffer *chunk, ThreadId thread, const TraceEvent *events,
                             size_t count)
{
    ThreadPosition *position = position_of(chunk, thread);
    while (count > 0) {
        if (chunk->events_that_fit == 0) {
            size_t room = chunk_buffer_make_room(chunk);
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
