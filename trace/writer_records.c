/* The fields of each type of record, in the order that records.c reads them. */
#include "common/id_table.h"
#include "trace/writer_state.h"

ProcessId trace_writer_add_process(TraceWriter *writer, const TraceProcess *process)
{
    put_number(writer, process->pid);
    put_number(writer, process->origin);
    put_optional_id(writer, process->parent);
    put_string(writer, process->program);
    put_number(writer, process->start_ns);
    return writer_end_record(writer, RECORD_PROCESS);
}

void trace_writer_end_process(TraceWriter *writer, ProcessId process, uint64_t end_ns)
{
    put_number(writer, process);
    put_number(writer, end_ns);
    writer_end_record(writer, RECORD_PROCESS_END);
}

ThreadId trace_writer_add_thread(TraceWriter *writer, const TraceThread *thread)
{
    g_array_set_size(writer->positions, writer->positions->len + 1);
    put_number(writer, thread->process);
    put_number(writer, thread->tid);
    put_number(writer, thread->handle);
    put_number(writer, thread->birth);
    put_number(writer, thread->start_ns);
    return writer_end_record(writer, RECORD_THREAD);
}

void trace_writer_update_thread(TraceWriter *writer, ThreadId thread, const TraceThreadState *state)
{
    put_number(writer, thread);
    put_number(writer, (state->name ? STATE_NAMED : 0) | (state->exited ? STATE_EXITED : 0) |
                           (state->has_all_cpu ? STATE_ALL_CPU : 0));
    put_string(writer, state->name);
    put_number(writer, state->cpu_ns);
    put_number(writer, state->end_ns);
    writer_end_record(writer, RECORD_THREAD_STATE);
}

void trace_writer_add_routine(TraceWriter *writer, ThreadId thread, SiteId site)
{
    put_number(writer, thread);
    put_number(writer, site);
    writer_end_record(writer, RECORD_ROUTINE);
}

ModuleId trace_writer_add_module(TraceWriter *writer, const TraceModule *module)
{
    put_string(writer, module->name);
    put_string(writer, module->path);
    put_string(writer, module->build_id);
    return writer_end_record(writer, RECORD_MODULE);
}

void trace_writer_add_mapping(TraceWriter *writer, const TraceMapping *mapping)
{
    put_number(writer, mapping->process);
    put_number(writer, mapping->module);
    put_number(writer, mapping->start);
    put_number(writer, mapping->end);
    put_number(writer, mapping->bias);
    put_number(writer, mapping->time_ns);
    writer_end_record(writer, RECORD_MAPPING);
}

void trace_writer_add_unmapping(TraceWriter *writer, const TraceUnmapping *unmapping)
{
    put_number(writer, unmapping->process);
    put_number(writer, unmapping->address);
    put_number(writer, unmapping->time_ns);
    writer_end_record(writer, RECORD_UNMAPPING);
}

void trace_writer_add_memory(TraceWriter *writer, const TraceMemory *memory)
{
    put_number(writer, memory->process);
    put_number(writer, memory->time_ns);
    put_number(writer, memory->start);
    put_number(writer, memory->end);
    put_number(writer, memory->kind);
    put_number(writer, memory->device);
    put_number(writer, memory->inode);
    put_number(writer, memory->created_ns);
    put_number(writer, memory->offset);
    put_string(writer, memory->path);
    writer_end_record(writer, RECORD_MEMORY);
}

void trace_writer_add_stalls(TraceWriter *writer, const TraceStall *stalls, uint32_t count)
{
    put_number(writer, stalls->thread);
    put_number(writer, stalls->start_ns);
    put_number(writer, stalls->end_ns);
    for (uint32_t i = 1; i < count; i++) {
        put_number(writer, stalls[i].start_ns / 1000 - stalls[i - 1].end_ns / 1000);
        put_number(writer, stalls[i].end_ns / 1000 - stalls[i].start_ns / 1000);
    }
    writer_end_record(writer, RECORD_STALL);
}

void trace_writer_name_variable(TraceWriter *writer, const TraceVariable *variable)
{
    put_number(writer, variable->module);
    put_number(writer, variable->address);
    put_string(writer, variable->name);
    writer_end_record(writer, RECORD_VARIABLE);
}

void trace_writer_add_pointer(TraceWriter *writer, uint64_t serial, const TracePointer *pointer)
{
    put_number(writer, serial);
    put_number(writer, pointer->process);
    put_number(writer, pointer->address);
    put_string(writer, pointer->name);
    put_number(writer, pointer->first_ns);
    put_number(writer, pointer->last_ns);
    writer_end_record(writer, RECORD_POINTER);
}

FunctionId trace_writer_add_function(TraceWriter *writer, const TraceFunction *function)
{
    put_string(writer, function->name);
    put_number(writer, function->source);
    put_optional_id(writer, function->module);
    put_number(writer, function->address);
    put_string(writer, function->file);
    return writer_end_record(writer, RECORD_FUNCTION);
}

BoundaryId trace_writer_add_boundary(TraceWriter *writer, const TraceBoundary *boundary)
{
    put_optional_id(writer, boundary->function);
    put_number(writer, boundary->role);
    put_number(writer, boundary->groups);
    put_number(writer, boundary->flags);
    return writer_end_record(writer, RECORD_BOUNDARY);
}

void trace_writer_name_boundary(TraceWriter *writer, BoundaryId boundary, FunctionId function)
{
    put_number(writer, boundary);
    put_number(writer, function);
    writer_end_record(writer, RECORD_BOUNDARY_NAME);
}

SiteId trace_writer_add_site(TraceWriter *writer, const TraceSite *site)
{
    put_optional_id(writer, site->module);
    put_number(writer, site->address);
    put_number(writer, site->function);
    return writer_end_record(writer, RECORD_SITE);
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
    writer_end_record(writer, RECORD_SITE_NAME);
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
    writer_end_record(writer, RECORD_STACK);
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
    writer_end_record(writer, RECORD_DESCRIPTOR);
}

void trace_writer_add_address(TraceWriter *writer, uint64_t key, const char *address)
{
    put_number(writer, key);
    put_string(writer, address);
    writer_end_record(writer, RECORD_ADDRESS);
}

void trace_writer_add_note(TraceWriter *writer, const TraceNote *note)
{
    put_number(writer, note->kind);
    put_number(writer, note->time_ns);
    put_string(writer, note->text);
    writer_end_record(writer, RECORD_NOTE);
}

void trace_writer_add_gap(TraceWriter *writer, const TraceGap *gap)
{
    writer_mark_gap(writer, gap->thread);
    put_number(writer, gap->thread);
    put_number(writer, gap->start_ns);
    put_number(writer, gap->end_ns);
    put_number(writer, gap->lost);
    writer_end_record(writer, RECORD_GAP);
}

void trace_writer_set_sampling(TraceWriter *writer, const TraceSampling *sampling)
{
    put_number(writer, sampling->period_ns);
    put_number(writer, sampling->stack_bytes);
    put_number(writer, sampling->lost);
    put_number(writer, sampling->throttled);
    put_number(writer, sampling->in_shim);
    put_number(writer, sampling->cpu_ns);
    put_number(writer, sampling->stand_ins);
    writer_end_record(writer, RECORD_SAMPLING);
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
    writer_end_record(writer, RECORD_LIFE);
    return id == NO_ID ? writer->lives++ : id;
}

void trace_writer_add_sample(TraceWriter *writer, LifeId thread, uint64_t time_ns, StackId stack)
{
    const uint64_t delay_ns = MAX(time_ns, writer->last_sample_ns) - writer->last_sample_ns;
    writer->last_sample_ns += delay_ns;
    put_number(writer, thread);
    put_number(writer, delay_ns);
    put_number(writer, stack);
    writer_end_record(writer, RECORD_SAMPLE);
}
