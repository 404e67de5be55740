/* Adds names to a finished trace. Every byte of it is kept: the new records go where a reader would
 * stop, and replace earlier namings as any later record does. */
#pragma once

#include "trace/trace.h"
#include "trace/writer.h"

typedef struct Amendment Amendment;

/* Refuses a trace that is still being written. */
Amendment *amendment_open(const char *path, GError **error);
void amendment_free(Amendment *amendment);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Amendment, amendment_free)

/* What the file held. Everything is borrowed until amendment_free(). */
const Trace *amendment_trace(const Amendment *amendment);

typedef struct {
    TraceSite site;
    const TraceSiteFrame *frames;
    uint32_t frame_count; /* 0 if it was never named */
    FunctionId callee;
} StoredSite;

uint32_t amendment_site_count(const Amendment *amendment);
StoredSite amendment_site(const Amendment *amendment, SiteId id);

/* Those of the trace's functions that are in the file, and so may be referred to. */
uint32_t amendment_function_count(const Amendment *amendment);

/* Takes functions, whose ids follow the file's, and names of sites, boundaries and variables. */
TraceWriter *amendment_writer(Amendment *amendment);

/* Replaces the file in one step, with mode 0600. On failure it is as it was. */
bool amendment_commit(Amendment *amendment, GError **error);
