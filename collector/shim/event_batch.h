/* A thread's events on their way to the trace. */
#pragma once

#include "collector/capture/task_table.h"

enum { BATCH_EVENTS = 512 };

/* No other event may reach the writer until it has been flushed. */
typedef struct {
    TracedThread *thread;
    CallId next_call;
    size_t count;
    TraceEvent events[BATCH_EVENTS];
} EventBatch;

static inline void event_batch_begin(EventBatch *batch, TracedThread *thread)
{
    batch->thread = thread;
    batch->next_call = trace_writer_next_call(thread->tracee->recording->writer);
    batch->count = 0;
}

static inline void event_batch_flush(EventBatch *batch)
{
    if (batch->count)
        traced_thread_add_events(batch->thread, batch->events, batch->count);
    event_batch_begin(batch, batch->thread);
}

static inline void event_batch_add(EventBatch *batch, TraceEvent event)
{
    batch->events[batch->count++] = event;
    batch->next_call += event.phase <= PHASE_ENTER;
    if (G_UNLIKELY(batch->count == BATCH_EVENTS))
        event_batch_flush(batch);
}
