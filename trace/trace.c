#include "trace/trace.h"

#include "common/id_table.h"
#include "trace/contents.h"

#define DEFINE_GETTER(Type, name, table)                 \
    const Type *name(const Trace *trace, uint32_t index) \
    {                                                    \
        return AT(trace->table, Type, index);            \
    }

DEFINE_GETTER(TraceSample, trace_sample, samples)
DEFINE_GETTER(TraceModule, trace_module, modules)
DEFINE_GETTER(TraceMapping, trace_mapping, mappings)
DEFINE_GETTER(TraceFunction, trace_function, functions)
DEFINE_GETTER(TraceBoundary, trace_boundary, boundaries)
DEFINE_GETTER(TraceFrame, trace_frame, frames)
DEFINE_GETTER(TraceDescriptor, trace_descriptor, descriptors)
DEFINE_GETTER(TraceGap, trace_gap, gaps)
DEFINE_GETTER(TraceCpuSpan, trace_cpu_span, cpu_spans)
DEFINE_GETTER(TraceStall, trace_stall, stalls)
DEFINE_GETTER(TraceNote, trace_note, notes)
DEFINE_GETTER(TraceUnmapping, trace_unmapping, unmappings)
DEFINE_GETTER(TraceMemory, trace_memory, memories)
DEFINE_GETTER(TraceVariable, trace_variable, variables)
DEFINE_GETTER(TracePointer, trace_pointer, pointers)
DEFINE_GETTER(TraceArrival, trace_arrival, arrivals)
DEFINE_GETTER(TraceUnrecordedSend, trace_unrecorded_send, unrecorded_sends)

const TraceSummary *trace_summary(const Trace *trace)
{
    return &trace->summary;
}

const TraceHost *trace_host(const Trace *trace)
{
    return &trace->host;
}

const TraceSampling *trace_sampling(const Trace *trace)
{
    return &trace->sampling;
}

TraceMessage trace_message(const Trace *trace, uint32_t index)
{
    const LoadedMessage *message = AT(trace->messages, LoadedMessage, index);
    const MessageType *type = AT(trace->message_types, MessageType, message->type);
    return (TraceMessage){.first_call = message->first_call,
                          .last_call = message->last_call,
                          .start = message->start,
                          .kind = type->kind,
                          .flags = type->flags | message->added_flags,
                          .bytes = message->bytes,
                          .exchange = message->exchange,
                          .content = message->content,
                          .protocol = type->protocol,
                          .operation = type->operation,
                          .status = type->status};
}

const TraceProcess *trace_process(const Trace *trace, ProcessId id)
{
    return &AT(trace->processes, ProcessEntry, id)->process;
}

uint64_t trace_process_end_ns(const Trace *trace, ProcessId id)
{
    return AT(trace->processes, ProcessEntry, id)->end_ns;
}

uint64_t trace_process_watched_until_ns(const Trace *trace, ProcessId id)
{
    return MIN(trace_process_end_ns(trace, id) ?: trace->summary.end_ns,
               trace->calls_end_ns ?: UINT64_MAX);
}

const TraceThread *trace_thread(const Trace *trace, ThreadId id)
{
    return &AT(trace->threads, ThreadEntry, id)->thread;
}

const TraceThreadState *trace_thread_state(const Trace *trace, ThreadId id)
{
    return &AT(trace->threads, ThreadEntry, id)->state;
}

CallId trace_thread_creator(const Trace *trace, ThreadId id)
{
    return AT(trace->threads, ThreadEntry, id)->creator;
}

FunctionId trace_thread_routine(const Trace *trace, ThreadId id)
{
    const SiteId start = AT(trace->threads, ThreadEntry, id)->routine;
    if (start == NO_ID)
        return NO_ID;
    const LoadedSite *site = AT(trace->sites, LoadedSite, start);
    return site->frame_count ? AT(trace->site_frames, TraceSiteFrame, site->first_frame)->function
                             : site->function;
}

const char *trace_find_variable(const Trace *trace, ModuleId module, uint64_t address)
{
    uint32_t index = id_table_get(trace->variable_by_place, module, address);
    return index == NO_ID ? "" : trace_variable(trace, index)->name;
}

const char *trace_find_lock_name(const Trace *trace, BoundaryId boundary, uint64_t argument)
{
    uint32_t index = id_table_get(trace->lock_name_by_argument, boundary, argument);
    return index == NO_ID ? NULL : *AT(trace->lock_names, const char *, index);
}

uint32_t trace_find_descriptor(const Trace *trace, ProcessId process, uint64_t handle)
{
    return id_table_get(trace->descriptor_by_handle, process, handle);
}

const char *trace_find_address(const Trace *trace, uint64_t key)
{
    uint32_t index = id_table_get(trace->address_by_key, key, 0);
    return index == NO_ID ? NULL : *AT(trace->addresses, const char *, index);
}

WholeCalls trace_whole_calls(const Trace *trace)
{
    return (WholeCalls){trace->calls,
                        trace->block_runs,
                        trace->runs,
                        trace->bodies,
                        trace->entries,
                        trace->outcomes,
                        (const TraceBoundary *)trace->boundaries->data};
}

Role trace_call_role(const Trace *trace, CallId id)
{
    return body_of(trace, id)->role;
}

TraceCall trace_call(const Trace *trace, CallId id)
{
    const WholeCalls all = trace_whole_calls(trace);
    return whole_calls_decode(&all, id);
}
