/* Writes a trace file. Use a writer from one thread at a time. Strings are copied.
 *
 * Writing never reports an error to its caller: after the first failure (a full disk, the size
 * limit) the file is cut back to its last whole chunk, all further input is ignored, and
 * trace_writer_failure() says why. Memory does not grow with the number of events.
 * The caller ignores SIGPIPE and SIGXFSZ, and passes only ids that this writer gave it: a reader
 * stops at any other. */
#pragma once

#include "trace/call_context.h"
#include "trace/destination.h"
#include "trace/events.h"
#include "trace/extent.h"
#include "trace/message.h"

#include <glib.h>
#include <stddef.h>

typedef struct TraceWriter TraceWriter;

/* A writer with no file yet, which discards what it is given. */
TraceWriter *trace_writer_new(void);

/* One that keeps names, for adding to a trace that has this many functions. */
TraceWriter *trace_writer_new_after(uint32_t functions);

/* The code that was given to such a writer, as chunks. */
GBytes *trace_writer_pack_code(TraceWriter *writer);

/* Each is 0 for no limit. */
typedef struct {
    uint64_t max_bytes;
    uint64_t
        last_ns; /* only so much is kept, and up to a sixteenth more; see trace_writer_tick() */
} TraceLimits;

/* Leaves the present file as it is and begins another, which the caller publishes; with `path`
 * NULL, none. Nothing carries over: ids of every kind count from 0 again. On failure nothing has
 * changed. */
bool trace_writer_begin(TraceWriter *writer, const char *path, const TraceHost *host,
                        TraceLimits limits, GError **error);

/* Of the present file. Borrowed. */
Destination *trace_writer_destination(const TraceWriter *writer);

/* Begins a file, and publishes it at once. `max_bytes` is 0 for no limit but the disk's. */
TraceWriter *trace_writer_open(const char *path, const TraceHost *host, uint64_t max_bytes,
                               GError **error);

/* Each of these returns the next id of its kind. */
ProcessId trace_writer_add_process(TraceWriter *writer, const TraceProcess *process);
ThreadId trace_writer_add_thread(TraceWriter *writer, const TraceThread *thread);
ModuleId trace_writer_add_module(TraceWriter *writer, const TraceModule *module);
FunctionId trace_writer_add_function(TraceWriter *writer, const TraceFunction *function);
BoundaryId trace_writer_add_boundary(TraceWriter *writer, const TraceBoundary *boundary);
SiteId trace_writer_add_site(TraceWriter *writer, const TraceSite *site);

/* `outer` with one more frame inside it. Equal stacks get one id. */
StackId trace_writer_stack(TraceWriter *writer, StackId outer, SiteId site);

/* If it knows more than `most` stacks, frees their memory and returns true. Their ids stay good,
 * but an equal stack gets another. */
bool trace_writer_forget_stacks(TraceWriter *writer, uint32_t most);

/* Names a site, at any time after it was added; the last naming holds for the whole trace.
 * Frames come outermost first. `callee` is the function that its call instruction names, or NO_ID:
 * where the next frame is another function, the reader puts `callee` between as FRAME_RECOVERED. */
void trace_writer_name_site(TraceWriter *writer, SiteId site, const TraceSiteFrame *frames,
                            size_t count, FunctionId callee);

/* Gives a watched function's boundary a better name, for the whole trace. */
void trace_writer_name_boundary(TraceWriter *writer, BoundaryId boundary, FunctionId function);

/* A thread's next events. A time earlier than the thread's last one is raised to it. */
void trace_writer_add_events(TraceWriter *writer, ThreadId thread, const TraceEvent *events,
                             size_t count);

/* The number that the next PHASE_WHOLE or PHASE_ENTER event will give its call. */
CallId trace_writer_next_call(const TraceWriter *writer);

/* Calls `visit` for each event like none of the recent ones, which every first use of an object is.
 * Other events cost nothing. The event has no time. Events count as visited once this returns. */
void trace_writer_visit_novel(TraceWriter *writer, void (*visit)(void *, const TraceEvent *),
                              void *data);

/* Its calls are numbered from 0 in the order in which their PHASE_WHOLE or PHASE_ENTER events are
 * added, over all threads. It may be added before them. */
void trace_writer_add_message(TraceWriter *writer, const TraceMessage *message);
void trace_writer_add_arrival(TraceWriter *writer, const TraceArrival *arrival);
void trace_writer_add_unrecorded_send(TraceWriter *writer, const TraceUnrecordedSend *send);

/* The context pointers of the very next call that is added. Only their ids are written. */
void trace_writer_add_context(TraceWriter *writer, const RawContext *context);

void trace_writer_update_thread(TraceWriter *writer, ThreadId thread,
                                const TraceThreadState *state);
/* `site` is the first instruction of the thread's start routine. */
void trace_writer_add_routine(TraceWriter *writer, ThreadId thread, SiteId site);
void trace_writer_end_process(TraceWriter *writer, ProcessId process, uint64_t end_ns);
void trace_writer_add_mapping(TraceWriter *writer, const TraceMapping *mapping);
void trace_writer_add_unmapping(TraceWriter *writer, const TraceUnmapping *unmapping);
void trace_writer_add_memory(TraceWriter *writer, const TraceMemory *memory);
void trace_writer_name_variable(TraceWriter *writer, const TraceVariable *variable);
/* The program's own name for the lock of each call with this boundary and argument. */
void trace_writer_name_lock(TraceWriter *writer, BoundaryId boundary, uint64_t argument,
                            const char *name);
/* `serial` tells the trace's pointers apart: a later record replaces one with the same. */
void trace_writer_add_pointer(TraceWriter *writer, uint64_t serial, const TracePointer *pointer);
void trace_writer_add_descriptor(TraceWriter *writer, const TraceDescriptor *descriptor);
void trace_writer_add_address(TraceWriter *writer, uint64_t key, const char *address);
/* Call it at the gap's place among the thread's events. No exit is paired across a gap. */
void trace_writer_add_gap(TraceWriter *writer, const TraceGap *gap);
/* At least one, all of one thread, in order and apart. Those after the first are kept to the
 * microsecond. */
void trace_writer_add_stalls(TraceWriter *writer, const TraceStall *stalls, uint32_t count);
void trace_writer_add_cpu_span(TraceWriter *writer, const TraceCpuSpan *span);
void trace_writer_add_note(TraceWriter *writer, const TraceNote *note);

/* The last one holds. */
void trace_writer_set_sampling(TraceWriter *writer, const TraceSampling *sampling);
/* Replaces the life with this id, or adds one if that is NO_ID. Returns its id. */
LifeId trace_writer_set_life(TraceWriter *writer, LifeId id, const TraceLife *life);
/* `stack` ends where the thread was. A time earlier than the last sample's is raised to it. */
void trace_writer_add_sample(TraceWriter *writer, LifeId thread, uint64_t time_ns, StackId stack);
void trace_writer_add_turn(TraceWriter *writer, const TraceTurn *turn);

/* Appends what is buffered as a chunk. The writer also does so whenever its buffer fills. */
void trace_writer_flush(TraceWriter *writer);

/* With `last_ns`, call it several times a second, between events. It drops older sections, so the
 * file may then be another under the same name. */
void trace_writer_tick(TraceWriter *writer, uint64_t now_ns);

/* Ends the present file's sections after this many events and records, instead of a million. */
void trace_writer_set_section_size(TraceWriter *writer, uint64_t items);

/* Why writing stopped, or NULL. Borrowed until trace_writer_free(). */
const char *trace_writer_failure(const TraceWriter *writer);

/* The bytes in the file so far. */
uint64_t trace_writer_size(const TraceWriter *writer);

/* Flushes, and returns what would make a copy of the file so far a complete trace. The caller frees
 * its ending. */
TraceExtent trace_writer_extent(TraceWriter *writer, uint64_t end_ns);

/* No call is recorded from this time on, though the trace goes on, as while an attach lets go. */
void trace_writer_end_calls(TraceWriter *writer, uint64_t time_ns);

/* Marks the trace complete and flushes it. */
void trace_writer_finish(TraceWriter *writer, uint64_t end_ns);

void trace_writer_free(TraceWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TraceWriter, trace_writer_free)
