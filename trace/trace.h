/* Answers questions about a loaded trace. Everything returned is borrowed until trace_close().
 * Every id that a trace hands out is valid in it, whatever the file held, and every string is
 * UTF-8. */
#pragma once

#include "trace/call_context.h"
#include "trace/loaded.h"
#include "trace/whole_calls.h"

#include <glib.h>
#include <stddef.h>

const TraceSummary *trace_summary(const Trace *trace);
const TraceHost *trace_host(const Trace *trace);
const TraceProcess *trace_process(const Trace *trace, ProcessId id);
uint64_t trace_process_end_ns(const Trace *trace, ProcessId id); /* 0 if it outlived the trace */
/* Until it ended, or the trace did, or calls ceased to be recorded. */
uint64_t trace_process_watched_until_ns(const Trace *trace, ProcessId id);
const TraceThread *trace_thread(const Trace *trace, ThreadId id);
const TraceThreadState *trace_thread_state(const Trace *trace, ThreadId id);
const TraceModule *trace_module(const Trace *trace, ModuleId id);
const TraceMapping *trace_mapping(const Trace *trace, uint32_t index);
const TraceUnmapping *trace_unmapping(const Trace *trace, uint32_t index);
const TraceMemory *trace_memory(const Trace *trace, uint32_t index);
const TraceVariable *trace_variable(const Trace *trace, uint32_t index);
const TracePointer *trace_pointer(const Trace *trace, uint32_t index);
const TraceFunction *trace_function(const Trace *trace, FunctionId id);
const TraceBoundary *trace_boundary(const Trace *trace, BoundaryId id);
const TraceFrame *trace_frame(const Trace *trace, FrameId id);
const TraceDescriptor *trace_descriptor(const Trace *trace, uint32_t index);
const TraceGap *trace_gap(const Trace *trace, uint32_t index);
const TraceStall *trace_stall(const Trace *trace, uint32_t index);
const TraceCpuSpan *trace_cpu_span(const Trace *trace, uint32_t index);
const TraceNote *trace_note(const Trace *trace, uint32_t index);
const TraceSampling *trace_sampling(const Trace *trace);
const TraceSample *trace_sample(const Trace *trace, uint32_t index); /* in time order */
/* In the order of their last bytes, within one direction of a connection. Both of a message's calls
 * are sends, or both are receives. */
TraceMessage trace_message(const Trace *trace, uint32_t index);
/* In no order. A receive has one only if its bytes had waited for a tick of the kernel or more. */
const TraceArrival *trace_arrival(const Trace *trace, uint32_t index);
const TraceUnrecordedSend *trace_unrecorded_send(const Trace *trace, uint32_t index);
TraceCall trace_call(const Trace *trace, CallId id);
/* Part of that, much quicker to get, for passing over the calls that do not matter. */
Role trace_call_role(const Trace *trace, CallId id);
WholeCalls trace_whole_calls(const Trace *trace);
/* All is 0 for a call that has no context pointers. Takes constant time. */
TraceContext trace_call_context(const Trace *trace, CallId id);
/* If not, no call's context has one. */
bool trace_has_coroutines(const Trace *trace);

/* The create, fork, spawn or exec call that began a thread, or NO_ID. */
CallId trace_thread_creator(const Trace *trace, ThreadId id);
/* The function that a thread was told to start in, or NO_ID. */
FunctionId trace_thread_routine(const Trace *trace, ThreadId id);
/* The index of a handle's descriptor, or NO_ID. */
uint32_t trace_find_descriptor(const Trace *trace, ProcessId process, uint64_t handle);
/* The address behind a datagram's key, or NULL. */
const char *trace_find_address(const Trace *trace, uint64_t key);
/* The name of the lock-like object at an address in a module, or "". */
const char *trace_find_variable(const Trace *trace, ModuleId module, uint64_t address);
/* The program's own name for the lock of a call with this boundary and argument, or NULL. */
const char *trace_find_lock_name(const Trace *trace, BoundaryId boundary, uint64_t argument);

/* As much of a call as places it in a call tree. */
typedef struct {
    CallId call;
    ThreadId thread;
    FrameId frame;
    uint8_t role;  /* Role */
    uint8_t flags; /* CallFlags, but for CALL_LEFT */
    uint64_t start_ns, end_ns;
} TraceVisit;

typedef struct TraceCursor TraceCursor;

/* Visits every call in order of start time. */
TraceCursor *trace_cursor_new(const Trace *trace);
CallId trace_cursor_next(TraceCursor *cursor); /* NO_ID at the end */
/* The next calls, at a fraction of the cost. Returns how many: fewer than `room` at the end. */
size_t trace_cursor_read(TraceCursor *cursor, TraceVisit *visits, size_t room);
void trace_cursor_free(TraceCursor *cursor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TraceCursor, trace_cursor_free)
