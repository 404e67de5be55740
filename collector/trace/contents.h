/* What a Trace holds. Only the reader's own files include this. */
#pragma once

#include "collector/trace/trace.h"
#include "collector/trace/writer.h"

#define AT(array, Type, index) (&g_array_index(array, Type, index))

typedef struct {
    TraceProcess process;
    uint64_t end_ns;
} ProcessEntry;

typedef struct {
    TraceThread thread;
    TraceThreadState state;
    CallId creator;
} ThreadEntry;

/* What many calls have in common. */
typedef struct {
    uint64_t object, value;
    union {
        StackId stack; /* until the frames are built */
        FrameId frame;
    };
    uint16_t boundary;
    uint8_t flags; /* CallFlags */
    bool cut;
} Shape;

/* A call whose entry was recorded apart from its exit. */
typedef struct {
    uint64_t end_ns, output;
    int64_t result;
    uint32_t shape;
    uint32_t messages;
    uint32_t outer; /* the thread's next open entry, or NO_ID */
    bool returned, left;
} Entry;

#define DETAIL_IS_ENTRY 0x80000000U

typedef struct {
    uint64_t start_ns;
    ThreadId thread;
    uint32_t detail; /* the index of a Shape, or DETAIL_IS_ENTRY and that of an Entry */
} Call;

struct Trace {
    TraceSummary summary;
    TraceHost host;
    GStringChunk *strings;
    GArray *processes, *threads;                         /* ProcessEntry, ThreadEntry */
    GArray *modules, *mappings, *functions, *boundaries; /* TraceModule, and so on */
    GArray *frames, *descriptors, *gaps, *notes;         /* TraceFrame, and so on */
    GArray *addresses;                                   /* const char * */
    GHashTable *descriptor_by_handle, *address_by_key;
    GArray *unmappings, *pointers; /* TraceUnmapping, TracePointer */
    GArray *variables;             /* TraceVariable */
    GHashTable *variable_by_place, *pointer_by_serial;
    GArray *sites, *site_frames; /* Site, TraceSiteFrame */
    TraceSampling sampling;
    /* TraceSample. While the file loads, each has a LifeId and a StackId for its thread and frame.
     */
    GArray *samples;
    GArray *lives; /* TraceLife */
    /* The file up to the chunk that stopped the reader, or all of it. */
    struct {
        uint64_t bytes;
        uint32_t functions;
        bool has_all_code; /* the header and every module, function, boundary and site */
    } sound;
    Call *calls; /* in the file's order; summary.calls of them */
    Shape *shapes;
    Entry *entries;
};

Trace *trace_new(void);
