/* What a Trace holds. Only the reader's own files include this. */
#pragma once

#include "trace/events.h"
#include "trace/loaded.h"
#include "trace/whole_calls.h"

#include <glib.h>

#define AT(array, Type, index) (&g_array_index(array, Type, index))

typedef struct {
    TraceProcess process;
    uint64_t end_ns;
    const char *name;
} ProcessEntry;

typedef struct {
    TraceThread thread;
    TraceThreadState state;
    CallId creator;
    SiteId routine; /* or NO_ID */
} ThreadEntry;

typedef struct {
    ModuleId module;
    uint64_t address;
    FunctionId function, callee;
    uint32_t first_frame, frame_count; /* in site_frames; none until it is named */
} LoadedSite;

typedef struct {
    const char *protocol, *operation, *status;
    uint8_t kind, flags;
} MessageType;

typedef struct {
    uint64_t bytes, exchange;
    CallId first_call, last_call;
    uint32_t type, start, content;
    uint8_t added_flags; /* where a window has cut it */
} LoadedMessage;

typedef struct {
    uint32_t coroutine;
    uint32_t first, count; /* in context_ids */
} ContextSet;

typedef struct {
    CallId call;
    uint32_t set;
} CallContext;

struct Trace {
    TraceSummary summary;
    TraceHost host;
    GStringChunk *strings;
    GArray *processes, *threads;                         /* ProcessEntry, ThreadEntry */
    GArray *modules, *mappings, *functions, *boundaries; /* TraceModule, and so on */
    GArray *frames, *descriptors, *gaps, *notes;         /* TraceFrame, and so on */
    GArray *addresses;                                   /* const char * */
    GHashTable *descriptor_by_handle, *address_by_key;
    GArray *unmappings, *pointers;    /* TraceUnmapping, TracePointer */
    GArray *message_types, *messages; /* MessageType, LoadedMessage */
    GArray *arrivals;                 /* TraceArrival */
    GArray *unrecorded_sends;         /* TraceUnrecordedSend */
    GArray *memories;                 /* TraceMemory */
    GArray *variables;                /* TraceVariable */
    GArray *lock_names;               /* const char * */
    GHashTable *lock_name_by_argument;
    GHashTable *variable_by_place, *pointer_by_serial;
    GArray *cpu_spans;                  /* TraceCpuSpan */
    GArray *stalls;                     /* TraceStall */
    GArray *sites, *site_frames;        /* LoadedSite, TraceSiteFrame */
    GArray *context_ids, *context_sets; /* uint32_t, ContextSet */
    GArray *contexts;                   /* CallContext, ascending */
    GArray *context_index;              /* uint32_t: the first of those in each block of calls */
    bool has_coroutines;
    TraceSampling sampling;
    /* TraceSample. During loading, its thread is a LifeId and its frame a StackId. */
    GArray *samples;
    GArray *lives; /* TraceLife */
    GArray *turns; /* TraceTurn */

    uint64_t calls_end_ns; /* when calls ceased to be recorded, or 0 if that was at the end */
    /* The file up to the chunk that stopped the reader, or all of it. */
    struct {
        uint64_t bytes;
        uint32_t functions;
        bool has_all_code; /* the header and every module, function, boundary and site */
    } intact;
    StoredCall *calls;    /* in the file's order; summary.calls of them */
    uint32_t *block_runs; /* for every BLOCK_CALLS calls, the run of the first */
    CallRun *runs;
    uint32_t run_count;
    CallBody *bodies;
    TimedCall *entries;
    CallOutcome *outcomes;
};

/* Call it once every thread is known. */
void process_names_find(Trace *trace);

/* NULL for a call that is one event. */
static inline TimedCall *entry_of(const Trace *trace, CallId id)
{
    const uint32_t detail = trace->calls[id].detail;
    return detail & DETAIL_IS_ENTRY ? &trace->entries[detail & ~DETAIL_IS_ENTRY] : NULL;
}

static inline const CallBody *body_of(const Trace *trace, CallId id)
{
    const uint32_t detail = trace->calls[id].detail;
    return &trace->bodies[detail & DETAIL_IS_ENTRY ? entry_of(trace, id)->body : detail];
}
