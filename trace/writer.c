#include "trace/writer.h"

#include "common/fail.h"
#include "common/id_table.h"
#include "trace/writer_state.h"

/* A chunk is sent when it holds this much. Near the size limit chunks get smaller, so that the one
 * that does not fit takes little with it. */
enum { FULL_CHUNK_BYTES = 256 << 10, SMALLEST_CHUNK_BYTES = 256 };

/* Sends the chunk if it is full. Returns the bytes that it then has room for, at least 1. */
static size_t make_room(TraceWriter *writer)
{
    uint64_t room = writer->file ? chunk_writer_room(writer->file) : UINT64_MAX;
    size_t full = CLAMP(room / 2, SMALLEST_CHUNK_BYTES, FULL_CHUNK_BYTES);
    size_t used = writer->records->len + event_encoder_size(writer->events);
    if (used < full)
        return full - used;
    trace_writer_flush(writer);
    return 1;
}

uint32_t writer_end_record(TraceWriter *writer, RecordType type)
{
    guint start = writer->records->len;
    append_varint(writer->records, type);
    append_varint(writer->records, writer->fields->len);
    g_byte_array_append(writer->records, writer->fields->data, writer->fields->len);
    g_byte_array_set_size(writer->fields, 0);
    if (writer->amendment)
        g_byte_array_append(writer->amendment, writer->records->data + start,
                            writer->records->len - start);
    writer->events_that_fit = 0;
    make_room(writer);
    return writer->written[type]++;
}

void trace_writer_flush(TraceWriter *writer)
{
    Span spans[1 + 2 * COLUMN_COUNT];
    uint8_t lengths[COLUMN_COUNT][MAX_VARINT_BYTES];
    size_t count = 1, events_bytes = 0;
    if (event_encoder_size(writer->events) > 0) {
        for (Column column = 0; column < COLUMN_COUNT; column++) {
            Span bytes = event_encoder_column(writer->events, column);
            uint8_t *length = lengths[column];
            Span head = {length, (size_t)(put_varint(length, bytes.size) - length)};
            spans[count++] = head;
            spans[count++] = bytes;
            events_bytes += head.size + bytes.size;
        }
        append_varint(writer->records, RECORD_EVENTS);
        append_varint(writer->records, events_bytes);
    }
    spans[0] = (Span){writer->records->data, writer->records->len};
    if (writer->records->len > 0 && writer->file && !writer->finished)
        chunk_writer_append(writer->file, spans, count);
    g_byte_array_set_size(writer->records, 0);
    event_encoder_clear(writer->events);
    writer->events_that_fit = 0;
}

static EventEncoder *new_encoder(void)
{
    return event_encoder_new(FULL_CHUNK_BYTES + MAX_EVENT_BYTES);
}

TraceWriter *trace_writer_new(void)
{
    TraceWriter *writer = g_new(TraceWriter, 1);
    *writer = (TraceWriter){.events = new_encoder(),
                            .records = g_byte_array_new(),
                            .fields = g_byte_array_new(),
                            .positions = g_array_new(false, true, sizeof(ThreadPosition)),
                            .stacks = id_table_new()};
    return writer;
}

TraceWriter *trace_writer_new_after(uint32_t functions)
{
    TraceWriter *writer = trace_writer_new();
    writer->written[RECORD_FUNCTION] = functions;
    writer->amendment = g_byte_array_new();
    return writer;
}

GBytes *trace_writer_pack_code(TraceWriter *writer)
{
    ChunkWriter *packer = chunk_writer_new_packer();
    const GByteArray *records = writer->amendment;
    GByteArray *chunks = g_byte_array_new();
    for (Bytes rest = {records->data, records->data + records->len, false};
         bytes_left(&rest) > 0;) {
        const uint8_t *start = rest.at;
        while (bytes_left(&rest) > 0 && rest.at - start < FULL_CHUNK_BYTES) {
            bytes_number(&rest);
            bytes_span(&rest);
        }
        g_autoptr(GBytes) chunk =
            chunk_writer_pack(packer, (Span){start, (size_t)(rest.at - start)});
        g_byte_array_append(chunks, g_bytes_get_data(chunk, NULL), (guint)g_bytes_get_size(chunk));
    }
    chunk_writer_free(packer);
    return g_byte_array_free_to_bytes(chunks);
}

bool trace_writer_forget_stacks(TraceWriter *writer, uint32_t most)
{
    if (g_hash_table_size(writer->stacks) <= most)
        return false;
    g_hash_table_remove_all(writer->stacks);
    return true;
}

bool trace_writer_begin(TraceWriter *writer, const char *path, const TraceHost *host,
                        uint64_t max_bytes, GError **error)
{
    ChunkWriter *file = path ? chunk_writer_open(path, max_bytes, error) : NULL;
    if (path && !file)
        return false;
    g_clear_pointer(&writer->file, chunk_writer_free);
    event_encoder_free(writer->events);
    writer->file = file;
    writer->events = new_encoder();
    writer->lives = 0;
    writer->last_sample_ns = 0;
    writer->finished = false;
    memset(writer->written, 0, sizeof writer->written);
    trace_writer_forget_stacks(writer, 0);
    g_byte_array_set_size(writer->records, 0);
    g_array_set_size(writer->positions, 0);
    put_string(writer, host->name);
    put_string(writer, host->boot_id);
    put_number(writer, host->monotonic_ns);
    put_number(writer, host->realtime_ns);
    put_number(writer, host->groups);
    writer_end_record(writer, RECORD_HOST);
    trace_writer_flush(writer);
    return true;
}

TraceWriter *trace_writer_open(const char *path, const TraceHost *host, uint64_t max_bytes,
                               GError **error)
{
    g_autoptr(TraceWriter) writer = trace_writer_new();
    if (!trace_writer_begin(writer, path, host, max_bytes, error))
        return NULL;
    if (trace_writer_failure(writer)) {
        fail(error, "%s", trace_writer_failure(writer));
        return NULL;
    }
    return destination_publish(trace_writer_destination(writer), error) ? g_steal_pointer(&writer)
                                                                        : NULL;
}

Destination *trace_writer_destination(const TraceWriter *writer)
{
    return chunk_writer_destination(writer->file);
}

static ThreadPosition *position_of(TraceWriter *writer, ThreadId thread)
{
    g_assert(thread < writer->positions->len);
    return &g_array_index(writer->positions, ThreadPosition, thread);
}

void writer_mark_gap(TraceWriter *writer, ThreadId thread)
{
    make_room(writer);
    event_encoder_add(writer->events, thread, position_of(writer, thread), NULL, 0);
}

void trace_writer_add_events(TraceWriter *writer, ThreadId thread, const TraceEvent *events,
                             size_t count)
{
    ThreadPosition *position = position_of(writer, thread);
    while (count > 0) {
        if (writer->events_that_fit == 0) {
            size_t room = make_room(writer);
            if (trace_writer_failure(writer))
                return;
            writer->events_that_fit = 1 + (room - 1) / MAX_EVENT_BYTES;
        }
        size_t run = MIN(count, writer->events_that_fit);
        event_encoder_add(writer->events, thread, position, events, run);
        writer->events_that_fit -= run;
        events += run;
        count -= run;
    }
}

void trace_writer_visit_novel(TraceWriter *writer, void (*visit)(void *, const TraceEvent *),
                              void *data)
{
    event_encoder_visit_novel(writer->events, visit, data);
}

const char *trace_writer_failure(const TraceWriter *writer)
{
    return writer->file ? chunk_writer_failure(writer->file) : NULL;
}

uint64_t trace_writer_size(const TraceWriter *writer)
{
    return writer->file ? chunk_writer_size(writer->file) : 0;
}

GBytes *trace_writer_ending(TraceWriter *writer, uint64_t end_ns)
{
    trace_writer_flush(writer);
    uint8_t record[2 + MAX_VARINT_BYTES] = {RECORD_END};
    record[1] = (uint8_t)(put_varint(record + 2, end_ns) - (record + 2));
    return chunk_writer_pack(writer->file, (Span){record, 2 + (size_t)record[1]});
}

void trace_writer_finish(TraceWriter *writer, uint64_t end_ns)
{
    /* In a chunk of its own, as it must come after the last events. */
    trace_writer_flush(writer);
    put_number(writer, end_ns);
    writer_end_record(writer, RECORD_END);
    trace_writer_flush(writer);
    writer->finished = true;
}

void trace_writer_free(TraceWriter *writer)
{
    if (!writer)
        return;
    g_clear_pointer(&writer->file, chunk_writer_free);
    g_clear_pointer(&writer->amendment, g_byte_array_unref);
    event_encoder_free(writer->events);
    g_byte_array_unref(writer->records);
    g_byte_array_unref(writer->fields);
    g_array_unref(writer->positions);
    g_hash_table_unref(writer->stacks);
    g_free(writer);
}
