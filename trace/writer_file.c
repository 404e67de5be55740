/* Begins and ends a writer's files, and divides events and samples into sections. */
#include "common/fail.h"
#include "common/id_table.h"
#include "trace/bytes.h"
#include "trace/writer.h"
#include "trace/writer_state.h"

/* A section has this many events and records, or more if much must be restated after it. With a
 * limit in time, it also ends after a share of that. */
enum { SECTION_ITEMS = 1 << 20, ITEMS_PER_CARRIED = 64, SECTIONS_KEPT = 16 };

/* Nothing after this point needs anything before it but the lasting chunks. */
static void begin_section(TraceWriter *writer)
{
    ChunkBuffer *chunk = &writer->chunk;
    trace_writer_flush(writer);
    if (chunk->file && !chunk->finished)
        chunk_writer_mark_section(chunk->file, writer->latest_ns);
    chunk_buffer_switch(chunk, CHUNK_SECTION);
    PUT_NUMBERS(writer, writer->latest_ns, MIN(writer->section.earliest_ns, writer->latest_ns),
                writer->calls, writer->events, writer->message_count,
                writer->written[RECORD_THREAD], writer->contexts.pointer_count);
    chunk_buffer_end_record(chunk, RECORD_SECTION);
    chunk_buffer_switch(chunk, CHUNK_CARRIED);
    carried_state_write(writer->carried, writer->latest_ns, chunk);
    chunk_buffer_switch(chunk, CHUNK_TIMED);
    context_encoder_forget_sets(&writer->contexts);
    writer->has_sample = false;
    writer->section.items = 0;
    writer->section.start_ns = writer->latest_ns;
    writer->section.earliest_ns = UINT64_MAX;
}

static void end_section_if_full(TraceWriter *writer)
{
    if (writer->section.items >= writer->section.most_items &&
        writer->section.items >= ITEMS_PER_CARRIED * carried_state_size(writer->carried))
        begin_section(writer);
}

void trace_writer_set_section_size(TraceWriter *writer, uint64_t items)
{
    writer->section.most_items = items;
}

static uint64_t first_kept_ns(const TraceWriter *writer, uint64_t now_ns)
{
    return now_ns - MIN(now_ns, writer->last_ns);
}

void trace_writer_tick(TraceWriter *writer, uint64_t now_ns)
{
    if (!writer->last_ns || !writer->chunk.file || writer->chunk.finished)
        return;
    if (now_ns >= writer->section.start_ns + writer->last_ns / SECTIONS_KEPT) {
        see_times(writer, UINT64_MAX, now_ns);
        begin_section(writer);
    }
    chunk_writer_trim(writer->chunk.file, first_kept_ns(writer, now_ns), false);
}

static void start_file(TraceWriter *writer, ChunkWriter *file, uint64_t last_ns)
{
    *writer = (TraceWriter){.chunk = chunk_buffer_new(file),
                            .carried = carried_state_new(),
                            .last_ns = last_ns,
                            .section = {.most_items = SECTION_ITEMS, .earliest_ns = UINT64_MAX},
                            .stacks = id_table_new(),
                            .contexts = context_encoder_new(),
                            .messages = message_encoder_new()};
}

static void leave_file(TraceWriter *writer)
{
    chunk_buffer_clear(&writer->chunk);
    carried_state_free(writer->carried);
    g_clear_pointer(&writer->amendment, g_byte_array_unref);
    g_hash_table_unref(writer->stacks);
    message_encoder_clear(&writer->messages);
    context_encoder_clear(&writer->contexts);
}

TraceWriter *trace_writer_new(void)
{
    TraceWriter *writer = g_new(TraceWriter, 1);
    start_file(writer, NULL, 0);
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
            chunk_writer_pack(packer, (ByteSpan){start, (size_t)(rest.at - start)});
        g_byte_array_append(chunks, g_bytes_get_data(chunk, NULL), (guint)g_bytes_get_size(chunk));
    }
    chunk_writer_free(packer);
    return g_byte_array_free_to_bytes(chunks);
}

bool trace_writer_begin(TraceWriter *writer, const char *path, const TraceHost *host,
                        TraceLimits limits, GError **error)
{
    ChunkWriter *file = path ? chunk_writer_open(path, limits.max_bytes, error) : NULL;
    if (file && limits.last_ns && !chunk_writer_allow_trimming(file, error))
        g_clear_pointer(&file, chunk_writer_free);
    if (path && !file)
        return false;
    leave_file(writer);
    start_file(writer, file, limits.last_ns);
    put_string(writer, host->name);
    put_string(writer, host->boot_id);
    PUT_NUMBERS(writer, host->monotonic_ns, host->realtime_ns, host->groups);
    end_record(writer, RECORD_HOST);
    trace_writer_flush(writer);
    return true;
}

TraceWriter *trace_writer_open(const char *path, const TraceHost *host, uint64_t max_bytes,
                               GError **error)
{
    g_autoptr(TraceWriter) writer = trace_writer_new();
    if (!trace_writer_begin(writer, path, host, (TraceLimits){.max_bytes = max_bytes}, error))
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
    return chunk_writer_destination(writer->chunk.file);
}

void trace_writer_add_events(TraceWriter *writer, ThreadId thread, const TraceEvent *events,
                             size_t count)
{
    if (count == 0)
        return;
    const CallId first = (CallId)writer->calls;
    writer->calls +=
        pending_calls_follow(carried_state_calls(writer->carried), thread, events, count, first) -
        first;
    chunk_buffer_add_events(&writer->chunk, thread, events, count);
    see_times(writer, events->time_ns, chunk_buffer_thread_time_ns(&writer->chunk, thread));
    writer->events += count;
    writer->section.items += count;
    end_section_if_full(writer);
}

CallId trace_writer_next_call(const TraceWriter *writer)
{
    return (CallId)writer->calls;
}

void trace_writer_visit_novel(TraceWriter *writer, void (*visit)(void *, const TraceEvent *),
                              void *data)
{
    event_encoder_visit_novel(writer->chunk.events, visit, data);
}

void trace_writer_add_sample(TraceWriter *writer, LifeId thread, uint64_t time_ns, StackId stack)
{
    time_ns = MAX(time_ns, writer->last_sample_ns);
    PUT_NUMBERS(writer, thread, time_ns - (writer->has_sample ? writer->last_sample_ns : 0), stack);
    writer->last_sample_ns = time_ns;
    writer->has_sample = true;
    see_times(writer, time_ns, time_ns);
    end_record(writer, RECORD_SAMPLE);
    end_section_if_full(writer);
}

const char *trace_writer_failure(const TraceWriter *writer)
{
    return writer->chunk.file ? chunk_writer_failure(writer->chunk.file) : NULL;
}

uint64_t trace_writer_size(const TraceWriter *writer)
{
    return writer->chunk.file ? chunk_writer_size(writer->chunk.file) : 0;
}

TraceExtent trace_writer_extent(TraceWriter *writer, uint64_t end_ns)
{
    trace_writer_flush(writer);
    uint8_t record[2 + MAX_VARINT_BYTES] = {RECORD_END};
    record[1] = (uint8_t)(put_varint(record + 2, end_ns) - (record + 2));
    ChunkWriter *file = writer->chunk.file;
    return (TraceExtent){chunk_writer_first_kept(file, first_kept_ns(writer, end_ns)),
                         chunk_writer_size(file),
                         chunk_writer_pack(file, (ByteSpan){record, 2 + (size_t)record[1]})};
}

void trace_writer_end_calls(TraceWriter *writer, uint64_t time_ns)
{
    writer->calls_end_ns = time_ns;
}

void trace_writer_finish(TraceWriter *writer, uint64_t end_ns)
{
    /* In a chunk of its own, as it must come after the last events. */
    trace_writer_flush(writer);
    put_number(writer, end_ns);
    put_number(writer, writer->calls_end_ns);
    end_record(writer, RECORD_END);
    trace_writer_flush(writer);
    if (writer->chunk.file && !writer->chunk.finished)
        chunk_writer_trim(writer->chunk.file, first_kept_ns(writer, end_ns), true);
    writer->chunk.finished = true;
}

void trace_writer_free(TraceWriter *writer)
{
    if (!writer)
        return;
    leave_file(writer);
    g_free(writer);
}
