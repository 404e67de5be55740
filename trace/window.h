/* What the loader keeps when it loads only a stretch of time. The loaded trace numbers its threads,
 * calls and context pointers from 0 as any other does, so those of the file are mapped. */
#pragma once

#include "trace/chunk_index.h"
#include "trace/loader.h"
#include "trace/parts.h"
#include "trace/pending_calls.h"

struct Window {
    uint64_t from_ns, to_ns;
    TraceWindow asked;      /* for its threads and its limit */
    SectionStart start;     /* of the section at which reading began; 0 at the file's start */
    PendingCalls *pending;  /* of the threads that have yet to reach the window */
    GHashTable *threads;    /* the ids of those that were carried into that section */
    uint32_t thread_count;  /* of those */
    GArray *runs;           /* NumberRun: calls that were loaded in a row */
    uint32_t recent_run;    /* 1 + the index of the one in which a call was last looked for */
    GHashTable *carried;    /* the ids of calls that began before the window, by number */
    CallId run_first;       /* the id at which the present run began */
    CallId number_minus_id; /* in the present run */
    uint64_t calls_passed;  /* that were in no run */
    uint64_t events;        /* that were read, loaded or not */
    uint32_t sifted_messages, sifted_contexts; /* see window_sift() */
};

Window *window_new(const Trace *trace, TraceWindow asked);
void window_free(Window *window);

/* These two serve a loader without a window too. */

/* For a thread that a window has left out, it rejects the bytes, and the record is passed over. */
ThreadId loader_read_thread(Loader *loader, Bytes *in);

/* Whether any of that time is to be loaded. */
bool loader_covers(const Loader *loader, uint64_t start_ns, uint64_t end_ns);

/* Reading begins at this section, and not at the file's start. */
void window_enter(Loader *loader, const SectionStart *start);
bool window_load_thread_id(Loader *loader, Bytes *in);
bool window_load_call(Loader *loader, Bytes *in);

/* NO_ID for a thread that was over before reading began. */
ThreadId window_find_thread(const Window *window, uint32_t number);

bool window_wants_thread(const Window *window, const TraceThread *thread);

static inline CallId window_next_number(const Window *window, const Trace *trace)
{
    return trace->summary.calls + window->number_minus_id;
}

/* So many of the file's next calls are not loaded. */
void window_pass_calls(Window *window, const Trace *trace, uint32_t count);
/* The next call to be loaded is an earlier one, with this number. */
void window_carry_call(Window *window, const Trace *trace, CallId number);
/* NO_ID if it is not loaded. */
CallId window_find_call(Window *window, const Trace *trace, CallId number);

/* As a section ends: frees its messages and context pointers that are of unwanted threads. */
void window_sift(Loader *loader);

/* Once all is read: maps what refers to calls, and drops what lies outside the window. */
void window_finish(Loader *loader);
