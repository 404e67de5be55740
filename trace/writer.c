#include "trace/writer.h"

#include "common/fail.h"
#include "common/id_table.h"
#include "trace/bytes.h"
#include "trace/carried_state.h"
#include "trace/context_encoder.h"
#include "trace/message_encoder.h"

#include <string.h>

enum { FULL_RECORD_BYTES = 2048 }; /* of those that gather many messages or contexts */

/* A section has this many events and records, or more if much must be restated after it. With a
 * limit in time, it also ends after a share of that. */
enum { SECTION_ITEMS = 1 << 20, ITEMS_PER_CARRIED = 64, SECTIONS_KEPT = 16 };

struct TraceWriter {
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
};

static void put_number(TraceWriter *writer, uint64_t number)
{
    append_varint(writer->chunk.fields, number);
}

#define PUT_NUMBERS(writer, ...) \
    put_numbers(writer, (uint64_t[]){__VA_ARGS__}, G_N_ELEMENTS(((uint64_t[]){__VA_ARGS__})))

static void put_numbers(TraceWriter *writer, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        put_number(writer, numbers[i]);
}

static void put_optional_id(TraceWriter *writer, uint32_t id)
{
    put_number(writer, id == NO_ID ? 0 : id + 1);
}

static void put_string(TraceWriter *writer, const char *text)
{
    guint length = text ? (guint)strnlen(text, MAX_STRING_BYTES) : 0;
    put_number(writer, length);
    g_byte_array_append(writer->chunk.fields, (const uint8_t *)text, length);
}

/* Makes a record of the fields put since the last. Returns how many of its type came before. */
static uint32_t end_record(TraceWriter *writer, RecordType type)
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

static void end_messages(TraceWriter *writer)
{
    const GByteArray *fields = writer->messages.fields;
    if (fields->len == 0)
        return;
    g_byte_array_append(writer->chunk.fields, fields->data, fields->len);
    message_encoder_restart(&writer->messages);
    end_record(writer, RECORD_MESSAGES);
}

void trace_writer_add_message(TraceWriter *writer, const TraceMessage *message)
{
    writer->message_count++;
    writer->section.items++;
    if (message_encoder_add(&writer->messages, message)) {
        put_number(writer, message->kind);
        put_number(writer, message->flags);
        put_string(writer, message->protocol);
        put_string(writer, message->operation);
        put_string(writer, message->status);
        end_record(writer, RECORD_MESSAGE_TYPE);
    }
    if (writer->messages.fields->len >= FULL_RECORD_BYTES)
        end_messages(writer);
}

static void end_contexts(TraceWriter *writer)
{
    const GByteArray *fields = writer->contexts.fields;
    if (fields->len == 0)
        return;
    g_byte_array_append(writer->chunk.fields, fields->data, fields->len);
    context_encoder_restart(&writer->contexts);
    end_record(writer, RECORD_CONTEXTS);
}

void trace_writer_add_context(TraceWriter *writer, const RawContext *context)
{
    if (context_encoder_add(&writer->contexts, trace_writer_next_call(writer), context,
                            writer->chunk.fields))
        end_record(writer, RECORD_POINTER_SET);
    if (writer->contexts.fields->len >= FULL_RECORD_BYTES)
        end_contexts(writer);
}

void trace_writer_add_unrecorded_send(TraceWriter *writer, const TraceUnrecordedSend *send)
{
    PUT_NUMBERS(writer, send->call, send->bytes);
    end_record(writer, RECORD_UNRECORDED_SEND);
}

void trace_writer_add_arrival(TraceWriter *writer, const TraceArrival *arrival)
{
    PUT_NUMBERS(writer, arrival->call, zigzag((uint64_t)(arrival->earliest_ns / 1000)),
                (uint64_t)(arrival->latest_ns - arrival->earliest_ns) / 1000);
    end_record(writer, RECORD_ARRIVAL);
}

void trace_writer_flush(TraceWriter *writer)
{
    end_contexts(writer);
    end_messages(writer);
    chunk_buffer_flush(&writer->chunk);
}

static void see_times(TraceWriter *writer, uint64_t earliest_ns, uint64_t latest_ns)
{
    writer->section.earliest_ns = MIN(writer->section.earliest_ns, earliest_ns);
    writer->latest_ns = MAX(writer->latest_ns, latest_ns);
}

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

bool trace_writer_forget_stacks(TraceWriter *writer, uint32_t most)
{
    if (g_hash_table_size(writer->stacks) <= most)
        return false;
    g_hash_table_remove_all(writer->stacks);
    return true;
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

ProcessId trace_writer_add_process(TraceWriter *writer, const TraceProcess *process)
{
    PUT_NUMBERS(writer, process->pid, process->origin);
    put_optional_id(writer, process->parent);
    put_string(writer, process->program);
    put_number(writer, process->start_ns);
    return end_record(writer, RECORD_PROCESS);
}

void trace_writer_end_process(TraceWriter *writer, ProcessId process, uint64_t end_ns)
{
    see_times(writer, UINT64_MAX, end_ns);
    carried_state_end_process(writer->carried, process);
    PUT_NUMBERS(writer, process, end_ns);
    end_record(writer, RECORD_PROCESS_END);
}

ThreadId trace_writer_add_thread(TraceWriter *writer, const TraceThread *thread)
{
    chunk_buffer_add_thread(&writer->chunk);
    PUT_NUMBERS(writer, thread->process, thread->tid, thread->handle, thread->birth,
                thread->start_ns);
    return end_record(writer, RECORD_THREAD);
}

void trace_writer_update_thread(TraceWriter *writer, ThreadId thread, const TraceThreadState *state)
{
    if (state->end_ns)
        carried_state_end_thread(writer->carried, thread, state->end_ns);
    put_number(writer, thread);
    put_number(writer, (state->name ? STATE_NAMED : 0) | (state->exited ? STATE_EXITED : 0) |
                           (state->has_all_cpu ? STATE_ALL_CPU : 0));
    put_string(writer, state->name);
    PUT_NUMBERS(writer, state->cpu_ns, state->end_ns);
    end_record(writer, RECORD_THREAD_STATE);
}

void trace_writer_add_routine(TraceWriter *writer, ThreadId thread, SiteId site)
{
    PUT_NUMBERS(writer, thread, site);
    end_record(writer, RECORD_ROUTINE);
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
    PUT_NUMBERS(writer, mapping->process, mapping->module, mapping->start, mapping->end,
                mapping->bias, mapping->time_ns);
    end_record(writer, RECORD_MAPPING);
}

void trace_writer_add_unmapping(TraceWriter *writer, const TraceUnmapping *unmapping)
{
    PUT_NUMBERS(writer, unmapping->process, unmapping->address, unmapping->time_ns);
    end_record(writer, RECORD_UNMAPPING);
}

void trace_writer_add_memory(TraceWriter *writer, const TraceMemory *memory)
{
    PUT_NUMBERS(writer, memory->process, memory->time_ns, memory->start, memory->end, memory->kind,
                memory->device, memory->inode, memory->created_ns, memory->offset);
    put_string(writer, memory->path);
    end_record(writer, RECORD_MEMORY);
}

void trace_writer_add_stalls(TraceWriter *writer, const TraceStall *stalls, uint32_t count)
{
    see_times(writer, stalls->start_ns, stalls[count - 1].end_ns);
    PUT_NUMBERS(writer, stalls->thread, stalls->start_ns, stalls->end_ns);
    for (uint32_t i = 1; i < count; i++) {
        put_number(writer, stalls[i].start_ns / 1000 - stalls[i - 1].end_ns / 1000);
        put_number(writer, stalls[i].end_ns / 1000 - stalls[i].start_ns / 1000);
    }
    end_record(writer, RECORD_STALL);
}

void trace_writer_add_cpu_span(TraceWriter *writer, const TraceCpuSpan *span)
{
    see_times(writer, span->start_ns, span->end_ns);
    PUT_NUMBERS(writer, span->thread, span->start_ns, span->end_ns, span->off_ns, span->switches);
    end_record(writer, RECORD_CPU_SPAN);
}

void trace_writer_name_variable(TraceWriter *writer, const TraceVariable *variable)
{
    PUT_NUMBERS(writer, variable->module, variable->address);
    put_string(writer, variable->name);
    end_record(writer, RECORD_VARIABLE);
}

void trace_writer_name_lock(TraceWriter *writer, BoundaryId boundary, uint64_t argument,
                            const char *name)
{
    PUT_NUMBERS(writer, boundary, argument);
    put_string(writer, name);
    end_record(writer, RECORD_LOCK_NAME);
}

void trace_writer_add_pointer(TraceWriter *writer, uint64_t serial, const TracePointer *pointer)
{
    PUT_NUMBERS(writer, serial, pointer->process, pointer->address);
    put_string(writer, pointer->name);
    PUT_NUMBERS(writer, pointer->first_ns, pointer->last_ns, pointer->is_class);
    end_record(writer, RECORD_POINTER);
}

FunctionId trace_writer_add_function(TraceWriter *writer, const TraceFunction *function)
{
    put_string(writer, function->name);
    put_number(writer, function->source);
    put_optional_id(writer, function->module);
    put_number(writer, function->address);
    put_string(writer, function->file);
    PUT_NUMBERS(writer, function->file_source, function->hint.kind);
    put_string(writer, function->hint.text ?: "");
    return end_record(writer, RECORD_FUNCTION);
}

BoundaryId trace_writer_add_boundary(TraceWriter *writer, const TraceBoundary *boundary)
{
    carried_state_add_boundary(writer->carried, boundary);
    put_optional_id(writer, boundary->function);
    PUT_NUMBERS(writer, boundary->role, boundary->groups, boundary->flags);
    return end_record(writer, RECORD_BOUNDARY);
}

void trace_writer_name_boundary(TraceWriter *writer, BoundaryId boundary, FunctionId function)
{
    PUT_NUMBERS(writer, boundary, function);
    end_record(writer, RECORD_BOUNDARY_NAME);
}

SiteId trace_writer_add_site(TraceWriter *writer, const TraceSite *site)
{
    put_optional_id(writer, site->module);
    PUT_NUMBERS(writer, site->address, site->function);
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
    PUT_NUMBERS(writer, descriptor->process, descriptor->handle, descriptor->kind,
                descriptor->identity, descriptor->peer_identity, descriptor->peer_pid);
    put_string(writer, descriptor->local);
    put_string(writer, descriptor->remote);
    put_number(writer, descriptor->network);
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
    PUT_NUMBERS(writer, note->kind, note->time_ns);
    put_string(writer, note->text);
    end_record(writer, RECORD_NOTE);
}

void trace_writer_add_gap(TraceWriter *writer, const TraceGap *gap)
{
    see_times(writer, gap->start_ns, gap->end_ns);
    pending_calls_forget(carried_state_calls(writer->carried), gap->thread);
    chunk_buffer_mark_gap(&writer->chunk, gap->thread);
    PUT_NUMBERS(writer, gap->thread, gap->start_ns, gap->end_ns, gap->lost);
    end_record(writer, RECORD_GAP);
}

void trace_writer_set_sampling(TraceWriter *writer, const TraceSampling *sampling)
{
    PUT_NUMBERS(writer, sampling->period_ns, sampling->stack_bytes, sampling->lost,
                sampling->throttled, sampling->in_shim, sampling->cpu_ns, sampling->stand_ins);
    end_record(writer, RECORD_SAMPLING);
}

LifeId trace_writer_set_life(TraceWriter *writer, LifeId id, const TraceLife *life)
{
    put_optional_id(writer, id);
    put_optional_id(writer, life->image);
    PUT_NUMBERS(writer, life->number, life->origin);
    put_optional_id(writer, life->parent);
    put_string(writer, life->name);
    PUT_NUMBERS(writer, life->start_ns, life->end_ns);
    end_record(writer, RECORD_LIFE);
    return id == NO_ID ? writer->lives++ : id;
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

void trace_writer_add_turn(TraceWriter *writer, const TraceTurn *turn)
{
    see_times(writer, turn->start_ns, turn->end_ns);
    PUT_NUMBERS(writer, turn->goroutine, turn->tid, turn->start_ns, turn->end_ns - turn->start_ns,
                turn->root);
    end_record(writer, RECORD_TURN);
}
