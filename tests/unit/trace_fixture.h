/* A small trace to add to: one process, two threads, and the boundaries below. */
#pragma once

#include "trace/reader.h"
#include "trace/writer.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define PATH "unit.heddle"
#define EMIT(writer, thread, ...) \
    trace_writer_add_events(writer, thread, &(TraceEvent){__VA_ARGS__}, 1)

enum { LOCK, UNLOCK, RECV, EXEC }; /* each is both a BoundaryId and a FunctionId */

static inline FunctionId add_function(TraceWriter *writer, const char *name)
{
    return trace_writer_add_function(writer, &(TraceFunction){.name = name, .module = NO_ID});
}

static inline TraceWriter *begin_at(const char *path, uint64_t max_bytes)
{
    TraceWriter *writer = trace_writer_open(path, &(TraceHost){.name = "box"}, max_bytes, NULL);
    assert_non_null(writer);
    trace_writer_add_process(writer, &(TraceProcess){.pid = 1, .parent = NO_ID});
    trace_writer_add_thread(writer, &(TraceThread){.tid = 1});
    trace_writer_add_thread(writer, &(TraceThread){.tid = 2});
    const char *names[] = {"::lock", "::unlock", "::recv", "::exec"};
    const Role roles[] = {ROLE_LOCK, ROLE_UNLOCK, ROLE_RECEIVE, ROLE_EXEC};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        trace_writer_add_boundary(writer,
                                  &(TraceBoundary){add_function(writer, names[i]), roles[i], 0, 0});
    return writer;
}

static inline TraceWriter *begin(void)
{
    return begin_at(PATH, 0);
}

/* Frees the writer, and opens what it wrote. */
static inline Trace *finish(TraceWriter *writer)
{
    trace_writer_finish(writer, 0);
    trace_writer_free(writer);
    Trace *trace = trace_open(PATH, NULL);
    assert_non_null(trace);
    return trace;
}
