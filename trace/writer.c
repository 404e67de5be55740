/* The fields of each kind of record. writer_file.c has files and their sections. */
#include "trace/writer.h"

#include "common/id_table.h"
#include "trace/writer_state.h"

enum { FULL_RECORD_BYTES = 2048 }; /* of those that gather many messages or contexts */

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

bool trace_writer_forget_stacks(TraceWriter *writer, uint32_t most)
{
    if (g_hash_table_size(writer->stacks) <= most)
        return false;
    g_hash_table_remove_all(writer->stacks);
    return true;
}

void trace_writer_flush(TraceWriter *writer)
{
    end_contexts(writer);
    end_messages(writer);
    chunk_buffer_flush(&writer->chunk);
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

void trace_writer_add_turn(TraceWriter *writer, const TraceTurn *turn)
{
    see_times(writer, turn->start_ns, turn->end_ns);
    PUT_NUMBERS(writer, turn->goroutine, turn->tid, turn->start_ns, turn->end_ns - turn->start_ns,
                turn->root);
    end_record(writer, RECORD_TURN);
}
