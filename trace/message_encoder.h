/* Packs messages into the fields of a record. */
#pragma once

#include "trace/message.h"

#include <glib.h>

enum { RECENT_TYPES = 64 };

typedef struct MessageType MessageType;

typedef struct {
    GByteArray *fields;
    GHashTable *types; /* MessageType, by a key of the kind, flags and words */
    const MessageType *recent[RECENT_TYPES]; /* comparing with one costs less than making a key */
    GString *key;
    uint32_t type_count;
    TraceMessage previous; /* only its numbers are used */
} MessageEncoder;

MessageEncoder message_encoder_new(void);
void message_encoder_clear(MessageEncoder *encoder);

/* Returns true if the message is of a new type, whose record must be written before `fields` is. */
bool message_encoder_add(MessageEncoder *encoder, const TraceMessage *message);

/* Begins another record, once `fields` has been written. */
void message_encoder_restart(MessageEncoder *encoder);
