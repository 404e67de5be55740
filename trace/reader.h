/* Opens a trace file. */
#pragma once

#include "trace/trace.h"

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
