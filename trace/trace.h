/* Reads a trace file. Everything returned is borrowed until trace_close(). Every id that a trace
 * hands out is valid in it, whatever the file held, and every string is UTF-8. */
#pragma once

#include "trace/vocabulary.h"

#include <glib.h>
#include <stddef.h>

typedef struct Trace Trace;
typedef struct TraceCursor TraceCursor;

typedef uint32_t FrameId;
typedef uint32_t CallId; /* ascending within a thread; a cursor gives the order across threads */

/* Frames form a tree, and a parent's id is below its children's. Two stacks agree in function and
 * call site all the way down to a frame exactly when they have the same FrameId there. */
typedef struct {
    FrameId parent; /* NO_ID at the outermost */
    FunctionId function;
    uint32_t depth : 26;   /* 0 at the outermost */
    uint32_t flags : 6;    /* FrameFlags. A cut stack hangs from a FRAME_CUT root, "::[cut]" */
    uint32_t call_line;    /* where its caller made the call, or 0 */
    const char *call_file; /* or "" */
    uint64_t call_address; /* of that place, in the caller's module; 0 if inlined or unknown */
} TraceFrame;

typedef enum {
    CALL_RETURNED = 1 << 0, /* end_ns, result and output are known */
    CALL_TIMED = 1 << 1,    /* entry and exit were recorded apart, so other calls may lie inside */
    CALL_WAITED = 1 << 2,   /* the lock or semaphore was not free */
    CALL_FOUND = 1 << 3,    /* blocked already when an attach came, which is its start_ns */
    CALL_LEFT = 1 << 4,     /* found, and over, though nobody saw when or how. A found call with
                             * neither this nor CALL_RETURNED was blocked to the end */
} CallFlags;

typedef struct {
    ThreadId thread;
    FrameId frame; /* the innermost: the boundary itself, or for a sample where the thread was */
    BoundaryId boundary;
    uint32_t flags; /* CallFlags */
    uint64_t start_ns;
    uint64_t end_ns;                   /* start_ns unless CALL_TIMED and CALL_RETURNED */
    uint64_t object, argument, output; /* see Role */
    int64_t result;
    uint32_t messages; /* moved by sendmmsg or recvmmsg, if more than one; else 0 */
} TraceCall;

/* Where a thread was running. It is no call, and stands for TraceSampling.period_ns. */
typedef struct {
    uint64_t time_ns;
    ThreadId thread;
    FrameId frame; /* the innermost */
} TraceSample;

typedef struct {
    bool complete;      /* the recorder finished it */
    const char *damage; /* if not, what is wrong with its end; else NULL */
    uint32_t version;
    uint64_t bytes;
    uint64_t end_ns;
    uint64_t lost; /* calls dropped */
    uint32_t calls, cut_calls;
    uint32_t samples, cut_samples;
    uint32_t processes, threads, modules, mappings, functions, boundaries, frames, descriptors,
        gaps, stalls, notes, unmappings, variables, pointers, memories;
} TraceSummary;

/* Whether a file that begins with these bytes is meant as a trace. */
enum { TRACE_MAGIC_BYTES = 8 };
bool trace_has_magic(const void *start, size_t size);

/* A file that is cut short or damaged opens up to its last whole chunk; see TraceSummary. */
Trace *trace_open(const char *path, GError **error);
/* The same, and tells `on_progress` now and then how many bytes it has read. */
Trace *trace_open_with_progress(const char *path, void (*on_progress)(uint64_t), GError **error);
/* The same from memory, which is not kept. `name` is for messages. */
Trace *trace_open_bytes(const char *name, const void *bytes, size_t size, GError **error);
void trace_close(Trace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trace, trace_close)

const TraceSummary *trace_summary(const Trace *trace);
const TraceHost *trace_host(const Trace *trace);
const TraceProcess *trace_process(const Trace *trace, ProcessId id);
uint64_t trace_process_end_ns(const Trace *trace, ProcessId id); /* 0 if it outlived the trace */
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
const TraceNote *trace_note(const Trace *trace, uint32_t index);
const TraceSampling *trace_sampling(const Trace *trace);
const TraceSample *trace_sample(const Trace *trace, uint32_t index); /* in time order */
TraceCall trace_call(const Trace *trace, CallId id);
/* Part of that, much quicker to get, for passing over the calls that do not matter. */
Role trace_call_role(const Trace *trace, CallId id);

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

/* As much of a call as places it in a call tree. */
typedef struct {
    CallId call;
    ThreadId thread;
    FrameId frame;
    uint8_t role;  /* Role */
    uint8_t flags; /* CallFlags, but for CALL_LEFT */
    uint64_t start_ns, end_ns;
} TraceVisit;

/* Visits every call in order of start time. */
TraceCursor *trace_cursor_new(const Trace *trace);
CallId trace_cursor_next(TraceCursor *cursor); /* NO_ID at the end */
/* The next calls, at a fraction of the cost. Returns how many: fewer than `room` at the end. */
size_t trace_cursor_read(TraceCursor *cursor, TraceVisit *visits, size_t room);
void trace_cursor_free(TraceCursor *cursor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TraceCursor, trace_cursor_free)
