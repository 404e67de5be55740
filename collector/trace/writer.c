#include "collector/trace/writer.h"

#include "collector/trace/bytes.h"
#include "collector/trace/chunk_writer.h"
#include "collector/trace/fail.h"
#include "collector/trace/id_table.h"

#include <string.h>

/* A chunk is sent when it holds this much. Near the size limit chunks get smaller, so that the one
 * that does not fit takes little with it. */
enum { FULL_CHUNK_BYTES = 256 << 10, SMALLEST_CHUNK_BYTES = 256 };

struct TraceWriter {
    ChunkWriter *file; /* or NULL */
    EventEncoder *events;
    GByteArray *records; /* these go before the chunk's events, which may refer to them */
    GByteArray *fields;  /* of the record being built */
    GByteArray *code;    /* every record about code so far, for the next file */
    GArray *positions;   /* ThreadPosition by ThreadId */
    GHashTable *stacks;
    uint32_t written[RECORD_TYPES];
    size_t events_that_fit; /* for certain, before the chunk's size must be looked at again */
    uint32_t lives;
    uint64_t last_sample_ns;
    bool finished;
};

static void append_varint(GByteArray *bytes, uint64_t number)
{
    uint8_t varint[MAX_VARINT_BYTES];
    g_byte_array_append(bytes, varint, (guint)(put_varint(varint, number) - varint));
}

static void put_number(TraceWriter *writer, uint64_t number)
{
    append_varint(writer->fields, number);
}

static void put_optional_id(TraceWriter *writer, uint32_t id)
{
    put_number(writer, id == NO_ID ? 0 : id + 1);
}

static void put_string(TraceWriter *writer, const char *text)
{
    guint length = text ? (guint)strnlen(text, MAX_STRING_BYTES) : 0;
    put_number(writer, length);
    g_byte_array_append(writer->fields, (const uint8_t *)text, length);
}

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

static bool is_about_code(RecordType type)
{
    return type == RECORD_MODULE || type == RECORD_VARIABLE || type == RECORD_BOUNDARY_NAME ||
           (type >= RECORD_FUNCTION && type <= RECORD_STACK);
}

/* Makes a record of the fields put since the last. Returns how many of its type came before. */
static uint32_t end_record(TraceWriter *writer, RecordType type)
{
    guint start = writer->records->len;
    append_varint(writer->records, type);
    append_varint(writer->records, writer->fields->len);
    g_byte_array_append(writer->records, writer->fields->data, writer->fields->len);
    g_byte_array_set_size(writer->fields, 0);
    if (is_about_code(type))
        g_byte_array_append(writer->code, writer->records->data + start,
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
                            .code = g_byte_array_new(),
                            .positions = g_array_new(false, true, sizeof(ThreadPosition)),
                            .stacks = id_table_new()};
    return writer;
}

TraceWriter *trace_writer_new_after(uint32_t functions)
{
    TraceWriter *writer = trace_writer_new();
    writer->written[RECORD_FUNCTION] = functions;
    return writer;
}

GBytes *trace_writer_pack_code(TraceWriter *writer)
{
    ChunkWriter *packer = chunk_writer_new_packer();
    GByteArray *chunks = g_byte_array_new();
    for (Bytes rest = {writer->code->data, writer->code->data + writer->code->len, false};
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

static void repeat_code(TraceWriter *writer)
{
    for (Bytes rest = {writer->code->data, writer->code->data + writer->code->len, false};
         bytes_left(&rest) > 0; make_room(writer)) {
        const uint8_t *start = rest.at;
        bytes_number(&rest);
        bytes_span(&rest);
        g_byte_array_append(writer->records, start, (guint)(rest.at - start));
    }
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
    writer->written[RECORD_PROCESS] = writer->written[RECORD_THREAD] = 0;
    g_byte_array_set_size(writer->records, 0);
    g_array_set_size(writer->positions, 0);
    put_string(writer, host->name);
    put_string(writer, host->boot_id);
    put_number(writer, host->monotonic_ns);
    put_number(writer, host->realtime_ns);
    put_number(writer, host->groups);
    end_record(writer, RECORD_HOST);
    trace_writer_flush(writer);
    repeat_code(writer);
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
    return g_steal_pointer(&writer);
}

ProcessId trace_writer_add_process(TraceWriter *writer, const TraceProcess *process)
{
    put_number(writer, process->pid);
    put_number(writer, process->origin);
    put_optional_id(writer, process->parent);
    put_string(writer, process->program);
    put_number(writer, process->start_ns);
    return end_record(writer, RECORD_PROCESS);
}

void trace_writer_end_process(TraceWriter *writer, ProcessId process, uint64_t end_ns)
{
    put_number(writer, process);
    put_number(writer, end_ns);
    end_record(writer, RECORD_PROCESS_END);
}

ThreadId trace_writer_add_thread(TraceWriter *writer, const TraceThread *thread)
{
    g_array_set_size(writer->positions, writer->positions->len + 1);
    put_number(writer, thread->process);
    put_number(writer, thread->tid);
    put_number(writer, thread->handle);
    put_number(writer, thread->birth);
    put_number(writer, thread->start_ns);
    return end_record(writer, RECORD_THREAD);
}

void trace_writer_update_thread(TraceWriter *writer, ThreadId thread, const TraceThreadState *state)
{
    put_number(writer, thread);
    put_number(writer, (state->name ? STATE_NAMED : 0) | (state->exited ? STATE_EXITED : 0));
    put_string(writer, state->name);
    put_number(writer, state->cpu_ns);
    put_number(writer, state->end_ns);
    end_record(writer, RECORD_THREAD_STATE);
}

ModuleId trace_writer_add_module(TraceWriter *writer, const TraceModule *module)
{
    put_string(writer, module->name);
    put_string(writer, module->path);
    put_string(writer, module->build_id);
    return end_record(writer, RECORD_MODULE);
}

void trace_writer_add_mapping(TraceWriter *writer, const TraceMapping *mapping)
{
    put_number(writer, mapping->process);
    put_number(writer, mapping->module);
    put_number(writer, mapping->start);
    put_number(writer, mapping->end);
    put_number(writer, mapping->bias);
    put_number(writer, mapping->time_ns);
    end_record(writer, RECORD_MAPPING);
}

void trace_writer_add_unmapping(TraceWriter *writer, const TraceUnmapping *unmapping)
{
    put_number(writer, unmapping->process);
    put_number(writer, unmapping->address);
    put_number(writer, unmapping->time_ns);
    end_record(writer, RECORD_UNMAPPING);
}

void trace_writer_add_stall(TraceWriter *writer, const TraceStall *stall)
{
    put_number(writer, stall->thread);
    put_number(writer, stall->start_ns);
    put_number(writer, stall->end_ns);
    end_record(writer, RECORD_STALL);
}

void trace_writer_name_variable(TraceWriter *writer, const TraceVariable *variable)
{
    put_number(writer, variable->module);
    put_number(writer, variable->address);
    put_string(writer, variable->name);
    end_record(writer, RECORD_VARIABLE);
}

void trace_writer_add_pointer(TraceWriter *writer, uint64_t serial, const TracePointer *pointer)
{
    put_number(writer, serial);
    put_number(writer, pointer->process);
    put_number(writer, pointer->address);
    put_string(writer, pointer->name);
    put_number(writer, pointer->first_ns);
    put_number(writer, pointer->last_ns);
    end_record(writer, RECORD_POINTER);
}

FunctionId trace_writer_add_function(TraceWriter *writer, const TraceFunction *function)
{
    put_string(writer, function->name);
    put_number(writer, function->source);
    put_optional_id(writer, function->module);
    put_number(writer, function->address);
    put_string(writer, function->file);
    return end_record(writer, RECORD_FUNCTION);
}

BoundaryId trace_writer_add_boundary(TraceWriter *writer, const TraceBoundary *boundary)
{
    put_optional_id(writer, boundary->function);
    put_number(writer, boundary->role);
    put_number(writer, boundary->groups);
    put_number(writer, boundary->flags);
    return end_record(writer, RECORD_BOUNDARY);
}

void trace_writer_name_boundary(TraceWriter *writer, BoundaryId boundary, FunctionId function)
{
    put_number(writer, boundary);
    put_number(writer, function);
    end_record(writer, RECORD_BOUNDARY_NAME);
}

SiteId trace_writer_add_site(TraceWriter *writer, const TraceSite *site)
{
    put_optional_id(writer, site->module);
    put_number(writer, site->address);
    put_number(writer, site->function);
    return end_record(writer, RECORD_SITE);
}

void trace_writer_name_site(TraceWriter *writer, SiteId site, const TraceSiteFrame *frames,
                            size_t count, FunctionId callee)
{
    count = MIN(count, MAX_SITE_FRAMES);
    put_number(writer, site);
    put_optional_id(writer, callee);
    put_number(writer, count);
    for (size_t i = 0; i < count; i++) {
        put_number(writer, frames[i].function);
        put_number(writer, frames[i].flags);
        put_number(writer, frames[i].instance);
        put_string(writer, frames[i].file);
        put_number(writer, frames[i].line);
    }
    end_record(writer, RECORD_SITE_NAME);
}

StackId trace_writer_stack(TraceWriter *writer, StackId outer, SiteId site)
{
    StackId stack = id_table_get(writer->stacks, outer, site);
    if (stack != NO_ID)
        return stack;
    stack = STACK_FIRST_DEFINED + writer->written[RECORD_STACK];
    id_table_set(writer->stacks, outer, site, stack);
    put_number(writer, stack - outer); /* mostly 1 */
    put_number(writer, site);
    end_record(writer, RECORD_STACK);
    return stack;
}

void trace_writer_add_descriptor(TraceWriter *writer, const TraceDescriptor *descriptor)
{
    put_number(writer, descriptor->process);
    put_number(writer, descriptor->handle);
    put_number(writer, descriptor->kind);
    put_number(writer, descriptor->identity);
    put_number(writer, descriptor->peer_identity);
    put_number(writer, descriptor->peer_pid);
    put_string(writer, descriptor->local);
    put_string(writer, descriptor->remote);
    end_record(writer, RECORD_DESCRIPTOR);
}

void trace_writer_add_address(TraceWriter *writer, uint64_t key, const char *address)
{
    put_number(writer, key);
    put_string(writer, address);
    end_record(writer, RECORD_ADDRESS);
}

void trace_writer_add_note(TraceWriter *writer, const TraceNote *note)
{
    put_number(writer, note->kind);
    put_number(writer, note->time_ns);
    put_string(writer, note->text);
    end_record(writer, RECORD_NOTE);
}

static ThreadPosition *position_of(TraceWriter *writer, ThreadId thread)
{
    g_assert(thread < writer->positions->len);
    return &g_array_index(writer->positions, ThreadPosition, thread);
}

void trace_writer_add_gap(TraceWriter *writer, const TraceGap *gap)
{
    make_room(writer);
    event_encoder_add(writer->events, gap->thread, position_of(writer, gap->thread), NULL, 0);
    put_number(writer, gap->thread);
    put_number(writer, gap->start_ns);
    put_number(writer, gap->end_ns);
    put_number(writer, gap->lost);
    end_record(writer, RECORD_GAP);
}

void trace_writer_set_sampling(TraceWriter *writer, const TraceSampling *sampling)
{
    put_number(writer, sampling->period_ns);
    put_number(writer, sampling->stack_bytes);
    put_number(writer, sampling->lost);
    put_number(writer, sampling->throttled);
    put_number(writer, sampling->in_shim);
    put_number(writer, sampling->cpu_ns);
    put_number(writer, sampling->unsampled_threads);
    end_record(writer, RECORD_SAMPLING);
}

LifeId trace_writer_set_life(TraceWriter *writer, LifeId id, const TraceLife *life)
{
    put_optional_id(writer, id);
    put_optional_id(writer, life->image);
    put_number(writer, life->number);
    put_number(writer, life->origin);
    put_optional_id(writer, life->parent);
    put_string(writer, life->name);
    put_number(writer, life->start_ns);
    put_number(writer, life->end_ns);
    end_record(writer, RECORD_LIFE);
    return id == NO_ID ? writer->lives++ : id;
}

void trace_writer_add_sample(TraceWriter *writer, LifeId thread, uint64_t time_ns, StackId stack)
{
    const uint64_t delay_ns = MAX(time_ns, writer->last_sample_ns) - writer->last_sample_ns;
    writer->last_sample_ns += delay_ns;
    put_number(writer, thread);
    put_number(writer, delay_ns);
    put_number(writer, stack);
    end_record(writer, RECORD_SAMPLE);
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
    end_record(writer, RECORD_END);
    trace_writer_flush(writer);
    writer->finished = true;
}

void trace_writer_free(TraceWriter *writer)
{
    if (!writer)
        return;
    g_clear_pointer(&writer->file, chunk_writer_free);
    g_byte_array_unref(writer->code);
    event_encoder_free(writer->events);
    g_byte_array_unref(writer->records);
    g_byte_array_unref(writer->fields);
    g_array_unref(writer->positions);
    g_hash_table_unref(writer->stacks);
    g_free(writer);
}
