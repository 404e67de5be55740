/* Turns events into the columns of an events record. */
#pragma once

#include "trace/events.h"
#include "trace/format.h"

typedef struct EventEncoder EventEncoder;

/* Where a thread's events left off; zero before its first in a section. */
typedef struct {
    uint64_t time_ns;
    uint16_t slot;
} ThreadPosition;

typedef struct {
    const void *start;
    size_t size;
} ByteSpan;

enum { MAX_EVENT_BYTES = 64 }; /* that one event adds to all the columns together */

/* The caller keeps event_encoder_size() within `capacity`. */
EventEncoder *event_encoder_new(size_t capacity);
void event_encoder_free(EventEncoder *encoder);

/* Empties the dictionary, as each section does. */
void event_encoder_restart(EventEncoder *encoder);

/* A count of 0 marks a gap. */
void event_encoder_add(EventEncoder *encoder, ThreadId thread, ThreadPosition *position,
                       const TraceEvent *events, size_t count);

/* The bodies that the dictionary has gained since this was last called. */
void event_encoder_visit_novel(EventEncoder *encoder, void (*visit)(void *, const TraceEvent *),
                               void *data);

size_t event_encoder_size(const EventEncoder *encoder);
ByteSpan event_encoder_column(const EventEncoder *encoder, EventColumn column);

/* Empties the columns, and keeps the dictionary. */
void event_encoder_clear(EventEncoder *encoder);
