/* A thread's events on their way to the trace. */
#pragma once

#include "collector/capture/task_table.h"

enum { BATCH_EVENTS = 512 };

/* No other event may reach the writer until it has been flushed. */
typedef struct {
    TracedThread *thread;
    CallId next_call;
    size_t count;
    size_t followed; /* the first so many have been followed, and only wait to be written */
    CallId unfollowed_call;
    TraceEvent events[BATCH_EVENTS];
} EventBatch;

static inline void event_batch_begin(EventBatch *batch, TracedThread *thread)
{
    batch->thread = thread;
    batch->next_call = batch->unfollowed_call =
        trace_writer_next_call(thread->tracee->recording->writer);
    batch->count = batch->followed = 0;
}

/* Brings the thread's open calls up to date. */
static inline void event_batch_follow(EventBatch *batch)
{
    if (!batch->followed && batch->count &&
        traced_thread_repeats_start(batch->thread, batch->events)) {
        batch->next_call--;
        memmove(batch->events, batch->events + 1, --batch->count * sizeof *batch->events);
    }
    if (batch->count > batch->followed)
        traced_thread_follow_events(batch->thread, batch->unfollowed_call,
                                    batch->events + batch->followed,
                                    batch->count - batch->followed);
    batch->followed = batch->count;
    batch->unfollowed_call = batch->next_call;
}

static inline void event_batch_flush(EventBatch *batch)
{
    event_batch_follow(batch);
    if (batch->count)
        traced_thread_write_events(batch->thread, batch->events, batch->count);
    event_batch_begin(batch, batch->thread);
}

static inline void event_batch_add(EventBatch *batch, TraceEvent event)
{
    batch->events[batch->count++] = event;
    batch->next_call += event.phase <= PHASE_ENTER;
    if (G_UNLIKELY(batch->count == BATCH_EVENTS))
        event_batch_flush(batch);
}
