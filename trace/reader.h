/* Opens a trace file. */
#pragma once

#include "trace/parts.h"
#include "trace/trace.h"

/* Whether a file that begins with these bytes is meant as a trace. */
enum { TRACE_MAGIC_BYTES = 8 };
bool trace_has_magic(const void *start, size_t size);

/* A file that is cut short or damaged opens up to its last whole chunk; see TraceSummary. */
Trace *trace_open(const char *path, GError **error);
/* The same from memory, which is not kept. `name` is for messages. */
Trace *trace_open_bytes(const char *name, const void *bytes, size_t size, GError **error);
void trace_close(Trace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trace, trace_close)

/* A file as it was when opened, from which any number of threads may load at once. */
typedef struct TraceFile TraceFile;

TraceFile *trace_file_open(const char *path, GError **error);
TraceFile *trace_file_from_bytes(const char *name, GBytes *bytes, GError **error); /* takes them */
uint64_t trace_file_size(const TraceFile *file);
/* Reads it whole and closes its descriptor, if it can. */
void trace_file_hold_in_memory(TraceFile *file);
void trace_file_free(TraceFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TraceFile, trace_file_free)

/* A window has the calls that begin in it, and the earlier ones that were under way at its start or
 * had taken a lock that was still held. At its end it is as if recording had stopped there.
 * `on_progress` may be NULL, and is told now and then how far into the file reading is. */
Trace *trace_file_load(const TraceFile *file, TraceWindow window, void (*on_progress)(uint64_t),
                       GError **error);

typedef struct {
    Trace *trace;       /* for its host: it has next to no calls */
    GArray *milestones; /* ascending; the first is at the file's start, and the last at its end */
} TraceOutline;

/* Reads the names and the last section: of version 1, that is the whole file. The caller frees both
 * parts. */
bool trace_file_outline(const TraceFile *file, TraceOutline *outline, GError **error);

/* These take no time. The first may be far too high, and the second far too low. */
uint64_t trace_file_most_weight(const TraceFile *file);
uint64_t trace_file_least_calls(const TraceFile *file, TraceWindow window);
