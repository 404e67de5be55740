/* The numbers and encodings of doc/trace-format.md. They are in users' files: never change one. */
#pragma once

#include "common/files.h"
#include "trace/events.h"

#include <stdint.h>

enum {
    FORMAT_VERSION = 2, /* goes up only for a change that an older reader would misread */
    HEADER_BYTES = 12,
    CHUNK_HEAD_BYTES = 4,
    MAX_CHUNK_BYTES = 8 << 20, /* compressed or not */
    MAX_STRING_BYTES = 16 << 10,
    MAX_SITE_FRAMES = 256,
    MAX_VARINT_BYTES = 10,
};

/* No checksum covers a chunk's kind, so any two differ in two bits. */
typedef enum {
    CHUNK_LASTING = 0, /* is always read. Version 1 has no other kind. */
    CHUNK_TIMED = 3,   /* belongs to its section */
    CHUNK_SECTION = 5, /* begins a section */
    CHUNK_CARRIED = 6, /* is read only if reading begins at its section */
} ChunkKind;

typedef enum {
    RECORD_HOST = 1,
    RECORD_PROCESS,
    RECORD_PROCESS_END,
    RECORD_THREAD,
    RECORD_THREAD_STATE,
    RECORD_MODULE,
    RECORD_MAPPING,
    RECORD_FUNCTION,
    RECORD_BOUNDARY,
    RECORD_SITE,
    RECORD_SITE_NAME,
    RECORD_STACK,
    RECORD_DESCRIPTOR,
    RECORD_ADDRESS,
    RECORD_GAP,
    RECORD_NOTE,
    RECORD_EVENTS,
    RECORD_STOP,
    RECORD_END,
    RECORD_UNMAPPING,
    RECORD_VARIABLE,
    RECORD_POINTER,
    RECORD_BOUNDARY_NAME,
    RECORD_SAMPLING,
    RECORD_LIFE,
    RECORD_SAMPLE,
    RECORD_STALL,
    RECORD_ROUTINE,
    RECORD_MEMORY,
    RECORD_MESSAGE_TYPE,
    RECORD_MESSAGES,
    RECORD_ARRIVAL,
    RECORD_UNRECORDED_SEND,
    RECORD_POINTER_SET = 35,
    RECORD_CONTEXTS,
    RECORD_LOCK_NAME = 44,
    RECORD_CPU_SPAN = 50,
    RECORD_TURN = 57,
    RECORD_SECTION = 60,
    RECORD_CARRIED_THREAD,
    RECORD_CARRIED_CALL,
    RECORD_TYPES
} RecordType;

enum {
    STATE_NAMED = 1 << 0,
    STATE_EXITED = 1 << 1,
    STATE_ALL_CPU = 1 << 2
}; /* of RECORD_THREAD_STATE */

typedef enum {
    COLUMN_RUNS,
    COLUMN_CODES,
    COLUMN_SLOTS_LOW,
    COLUMN_SLOTS_HIGH,
    COLUMN_PLACES,
    COLUMN_VALUES,
    COLUMN_DELAYS,
    COLUMN_LONG_DELAYS,
    COLUMN_COUNT
} EventColumn;

enum {
    CODE_PREDICTED = 0,
    CODE_SLOT = 1,
    CODE_NEW = 16, /* with a bit for each field that is not the predicted body's */
    NEW_STACK = 1 << 0,
    NEW_KIND = 1 << 1,
    NEW_OBJECT = 1 << 2,
    NEW_VALUE = 1 << 3,
    LONG_DELAY = 255,
    SLOT_COUNT = 1 << 16,
    KIND_NONE = 0xff << 16, /* of a slot that was never filled: a phase that no event has */
};

/* An event without its thread and time. Writer and reader keep equal dictionaries of these. */
typedef struct {
    uint32_t stack;
    uint32_t kind; /* boundary | phase << 16 | flags << 24 */
    uint64_t object, value;
    uint16_t successor; /* the slot that followed this one last time */
    uint32_t detail;    /* the reader's own: its CallBody or Outcome, or NO_ID until needed */
} EventSlot;

static inline uint32_t event_kind(const TraceEvent *event)
{
    return event->boundary | (uint32_t)event->phase << 16 | (uint32_t)event->flags << 24;
}

/* Without its time. */
static inline TraceEvent slot_event(const EventSlot *slot)
{
    return (TraceEvent){.stack = slot->stack,
                        .boundary = (uint16_t)slot->kind,
                        .phase = (uint8_t)(slot->kind >> 16),
                        .flags = (uint8_t)(slot->kind >> 24),
                        .object = slot->object,
                        .value = slot->value};
}

static inline uint64_t zigzag(uint64_t difference)
{
    return (difference << 1) ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t number)
{
    return (number >> 1) ^ -(number & 1);
}

/* Returns the end of what it wrote. */
static inline uint8_t *put_varint(uint8_t *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *out++ = (uint8_t)(number | 0x80);
    *out++ = (uint8_t)number;
    return out;
}
